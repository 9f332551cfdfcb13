from .choosing import load_extractor as load_extractor
from .extractor import Extractor as Extractor
from .reading import read_image as read_image
