from .reading import read_ratings as read_ratings
from .records import Agreement as Agreement
from .records import Choice as Choice
from .records import Scored as Scored
from .session import rate as rate
from .web.server import rate_on_web as rate_on_web
