"""The `senses` recipe."""

import dataclasses
from typing import TYPE_CHECKING, Any

from tfseqgen.errors import InputError
from tfseqgen.recipes.embedding import read_corpus
from tfseqgen.recipes.outputs import check_outside, paths_in
from tfseqgen.recipes.settings import Count, File, Files, argument, recipe, setting
from tfseqgen.recipes.shared_settings import OUTPUTS, TextSettings, column_setting
from tfseqgen.storage import is_path
from tfseqgen.words import options

if TYPE_CHECKING:
    from tfseqgen.words.senses import Senses


@dataclasses.dataclass(frozen=True, kw_only=True)
class SensesSettings(TextSettings):
    """Find a word's senses in a corpus, each with its nearest words and example sentences."""

    model: Any = argument("MODEL", "a .keras file from tfseqgen embed")
    word: str = argument("WORD", "a word that the model has learned")
    corpus: Files = argument("CORPUS ...", "text files, plain or .gz")
    column: str | None = column_setting("each file")
    count: Count | None = setting(
        OUTPUTS,
        "N",
        "the number of senses",
        default=f"as many as have neighbours of their own, up to {options.USUAL_SENSES}",
    )
    plot: File | None = setting(OUTPUTS, "FILE", "also draw them, as a PNG, SVG or PDF")


@recipe(SensesSettings)
def senses(settings: SensesSettings) -> "Senses":
    """Cluster the posteriors of a word's uses. `model` may also be a skip-gram in memory."""
    from tfseqgen.results.figures import check_figure_path

    model = settings.model
    if settings.plot:
        check_figure_path(settings.plot)
        check_outside(settings.plot, settings.given("corpus"))

    from tfseqgen.engine.loading import load
    from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram
    from tfseqgen.words.plots import plot_senses

    corpus = read_corpus(paths_in(settings.corpus), settings.column)
    model = load(model) if is_path(model) else model
    if not isinstance(model, BayesianSkipGram):
        raise InputError(f"senses needs a model from embed, and not a {type(model).__name__}")
    found = model.senses(settings.word, corpus, count=settings.count)
    if settings.plot:
        plot_senses(found, settings.plot)
    return found
