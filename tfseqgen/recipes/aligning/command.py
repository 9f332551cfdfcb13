"""The `align` recipe, up to the point where it needs TensorFlow."""

from typing import TYPE_CHECKING

from tfseqgen.recipes.aligning.settings import AlignSettings
from tfseqgen.recipes.settings import recipe
from tfseqgen.results.figures import check_figure_path
from tfseqgen.storage import check_writable

if TYPE_CHECKING:
    from tfseqgen.recipes.aligning.run import AlignResult


@recipe(AlignSettings)
def align(settings: AlignSettings) -> "AlignResult":
    """Train a `WordAligner` on parallel texts, or load one, and link the words of each pair.

    `source` and `target` may be texts or paths. Ctrl-C in training saves the model, and then raises
    `KeyboardInterrupt`.

    Args:
        emit: is called with each pair's links in turn, which the result then does not keep.
        callbacks, verbose: as in `fit`.
    """
    inputs = settings.pair_files | settings.given("model", "gold", "tags")
    settings.check_outputs(
        inputs, word_list=check_writable, scores=check_writable, heat_map=check_figure_path
    )

    from tfseqgen.recipes.aligning.run import run_alignment

    return run_alignment(settings)
