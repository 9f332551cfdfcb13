"""The `distill` recipe, up to the point where it needs a model."""

from typing import TYPE_CHECKING

from tfseqgen.recipes.distilling.settings import DistillSettings
from tfseqgen.recipes.settings import recipe

if TYPE_CHECKING:
    from tfseqgen.recipes.distilling.result import DistillResult


@recipe(DistillSettings)
def distill(settings: DistillSettings) -> "DistillResult":
    """Train a student on a teacher's labels, and compare the two on inputs that it has not seen.

    `teacher` may also be a generator, and `sources` texts. With `minutes`, labelling takes a third
    of them at most.

    Args:
        callbacks, verbose: as in `fit`.
    """
    from tfseqgen.recipes.distilling.run import run_distillation

    return run_distillation(settings)
