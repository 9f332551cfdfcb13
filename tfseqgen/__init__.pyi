from . import alignment as alignment
from . import callbacks as callbacks
from . import datasets as datasets
from . import evaluation as evaluation
from . import images as images
from . import layers as layers
from . import losses as losses
from . import metrics as metrics
from . import models as models
from . import objectives as objectives
from . import optimizers as optimizers
from . import plots as plots
from . import ratings as ratings
from . import recipes as recipes
from . import rewards as rewards
from . import samplers as samplers
from . import text as text
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .errors import StopTraining as StopTraining
from .objectives.trainer import Trainer as Trainer

__version__: str
