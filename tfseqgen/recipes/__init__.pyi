from .train_result import TrainResult as TrainResult
from .training import train as train
from .tune_result import TuneResult as TuneResult
from .tuning import tune as tune
from .unpaired.recipe import Recipe as Recipe
from .unpaired.style_transfer import StyleTransfer as StyleTransfer
from .unpaired.summarization import Summarization as Summarization
from .unpaired.translation import Translation as Translation
