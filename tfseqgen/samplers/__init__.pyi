from .beam import Beam as Beam
from .best_of import BestOf as BestOf
from .greedy import Greedy as Greedy
from .random import Random as Random
from .sampler import Hypotheses as Hypotheses
from .sampler import Sampler as Sampler
