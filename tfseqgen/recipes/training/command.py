"""The `train` recipe, up to the point where it needs TensorFlow."""

from typing import TYPE_CHECKING

from tfseqgen.recipes.settings import recipe
from tfseqgen.recipes.training.settings import TrainSettings

if TYPE_CHECKING:
    from tfseqgen.recipes.training.result import TrainResult


@recipe(TrainSettings)
def train(settings: TrainSettings) -> "TrainResult":
    """Train a new model, or the one to `start_from`, by likelihood, and keep its best epoch.

    `sources` and `targets` are texts, or the path of a file of lines. One sequence of texts, or
    `targets` alone, makes a language model. `sources` may also be a frame, or what
    `text.read_table` gives. `start_from` may be a model, and `old_data` like `validation_data`.

    The default `minutes` and `epochs` apply only if neither is given. Ctrl-C ends the training
    early. A run that diverges raises `InputError`, and saves nothing.

    Args:
        validation_data: a tuple of the same sides, to judge by. By default some are held out.
        callbacks, verbose: as in `fit`.
    """
    from tfseqgen.recipes.training.run import run_training

    return run_training(settings)
