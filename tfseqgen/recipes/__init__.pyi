from .unpaired.recipe import Recipe as Recipe
from .unpaired.style_transfer import StyleTransfer as StyleTransfer
from .unpaired.summarization import Summarization as Summarization
from .unpaired.translation import Translation as Translation
