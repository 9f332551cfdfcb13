"""The `tune` recipe, up to the point where it needs TensorFlow."""

from typing import TYPE_CHECKING

from tfseqgen.recipes.settings import recipe
from tfseqgen.recipes.tuning.settings import TuneSettings

if TYPE_CHECKING:
    from tfseqgen.recipes.tuning.result import TuneResult


@recipe(TuneSettings)
def tune(settings: TuneSettings) -> "TuneResult":
    """Fine-tune by one of `reward`, `ratings` and `adversarial`, and keep the better model.

    `model` may be a generator, which learns in place. `sources` and `targets` are as for `train`,
    but the targets are optional unless the method needs them, and a language model for plain texts
    takes those alone. A reward may also be any function of `rewards.Samples`, and `ratings` a list.

    The default `minutes` and `epochs` apply only if neither is given. Ctrl-C ends the training
    early. A run that diverges raises `InputError`, saves nothing, and leaves the model as it was.

    Fitting a reward model comes on top of `minutes`. A reverse model, or the warm-up of a
    pretrained discriminator, takes a quarter of them. `max_length` holds for this run alone, and
    does not go with `adversarial`.

    Args:
        validation_data: a tuple of the same sides, to judge by. By default some are held out.
        callbacks, verbose: as in `fit`.
    """
    from tfseqgen.recipes.tuning.run import run_tuning

    return run_tuning(settings)
