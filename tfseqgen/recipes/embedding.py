"""The `embed` recipe."""

import dataclasses
from typing import TYPE_CHECKING, Any

from tfseqgen.recipes.outputs import paths_in
from tfseqgen.recipes.settings import (
    Count,
    File,
    Files,
    NonNegative,
    Switch,
    argument,
    recipe,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import (
    MODEL,
    OUTPUTS,
    JobSettings,
    column_setting,
    epochs_setting,
)
from tfseqgen.storage import check_writable
from tfseqgen.words import options

if TYPE_CHECKING:
    from tfseqgen.recipes.job import Saved
    from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram

_VOCABULARY = "Vocabulary"
_ENOUGH_WORDS = 1_000_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class EmbedSettings(JobSettings):
    """Learn Gaussian word embeddings from running text, with the Bayesian skip-gram."""

    corpus: Files = argument("CORPUS ...", "text files, plain or .gz")
    column: str | None = column_setting("each file")
    vectors: File | None = setting(
        OUTPUTS, "FILE", "also write the vectors in word2vec's text format"
    )
    epochs: Count | None = epochs_setting(f"{options.EPOCHS}, or more over a small corpus")
    lowercase: Switch = switch(_VOCABULARY, "read all text in lower case")
    min_count: Count | None = setting(
        _VOCABULARY, "N", "rarer words are unknown", default=options.MIN_COUNT
    )
    max_size: Count | None = setting(_VOCABULARY, "N", "the most words", default=options.MAX_SIZE)
    stop_words: File | None = setting(_VOCABULARY, "FILE", "words to read as unknown, one a line")
    subsampling: NonNegative | None = setting(
        _VOCABULARY,
        "SHARE",
        "skip some occurrences of words commoner than this; 0 for none",
        default=options.SUBSAMPLING,
    )
    latent_dim: Count | None = setting(
        MODEL, "N", "the size of a word's vector", default=options.LATENT_DIM
    )
    window_radius: Count | None = setting(
        MODEL, "N", "the words of context on each side", default=options.WINDOW_RADIUS
    )
    variance: str | None = setting(
        MODEL, "NAME", "a word's variance", choices=options.VARIANCES, default=options.VARIANCES[0]
    )
    decoder: str | None = setting(
        MODEL,
        "NAME",
        "the context's decoder",
        choices=options.DECODERS,
        default=options.DECODERS[0],
    )
    no_spelling: Switch = switch(MODEL, "ignore the words' characters, as for codes or ids")
    published: Switch = switch(MODEL, "use the paper's settings, but for those that you give")


@dataclasses.dataclass(frozen=True)
class EmbedResult:
    """What `embed` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: the trained skip-gram.
        history: each log's value in every epoch.
        interrupted: whether Ctrl-C ended the training.
        saved: the paths of the `model` and the `export`, where they were written.
        vectors: the path of the vectors, if they were written.
    """

    model: "BayesianSkipGram"
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    interrupted: bool
    saved: "Saved"
    vectors: str | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.saved.model,
            "vectors": self.vectors,
            "export": self.saved.export,
            "corpus_words": int(self.model.counts.numpy().sum()),
            "known_words": len(self.model.known_ids()),
            "epochs": len(self.history["loss"]),
            "interrupted": self.interrupted,
            **{name: values[-1] for name, values in self.history.items()},
        }

    def __str__(self) -> str:
        learned = "Learned {known_words} words from {corpus_words} words of text."
        vectors = self.vectors and f"The vectors are in {self.vectors}."
        if self.to_dict()["corpus_words"] < _ENOUGH_WORDS:
            learned += " That is little: useful vectors take millions."
        return " ".join(
            filter(None, [learned.format(**self.to_dict()), self.saved.message, vectors])
        )


@recipe(EmbedSettings)
def embed(settings: EmbedSettings) -> EmbedResult:
    """Train a `BayesianSkipGram` on files of text. Ctrl-C ends the training early.

    Args:
        callbacks, verbose: as in `fit`.
    """
    inputs = settings.given("corpus", "stop_words")
    settings.check_outputs(inputs, vectors=check_writable)

    from tfseqgen.data.reading import read_words
    from tfseqgen.recipes.job import Job
    from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram

    model_settings = settings.given("lowercase", "min_count", "max_size", "subsampling")
    model_settings |= settings.given("latent_dim", "window_radius", "variance", "decoder")
    model_settings |= settings.given("published")
    if settings.no_spelling:
        model_settings["spelling"] = False
    if settings.stop_words:
        model_settings["stop_words"] = read_words(settings.stop_words)
    corpus = read_corpus(paths_in(settings.corpus), settings.column)
    job = Job(settings, inputs, ignored=["vectors"])
    model = job.new_model(BayesianSkipGram.for_corpus, corpus, **model_settings)
    model.compile()
    with job.training():
        history = job.fit(model, corpus)
        saved = job.save(model)
        vectors = job.destination(settings.vectors) if settings.vectors else None
        if vectors:
            model.save_vectors(vectors)
    job.finish()
    return EmbedResult(model, history, job.interrupted, saved, vectors)


def read_corpus(paths: list[File], column: str | None) -> Any:
    """Return files of running text, or a column of tables, in a form that is read as it is used."""
    from tfseqgen.data.lines import Lines
    from tfseqgen.data.streams import TextFiles
    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.data.tables.opening import refuse_table

    if column is not None:
        columns = (column_or_lines(path, column, as_prompts=False) for path in paths)
        return Lines(text for texts in columns for text in texts)
    for path in paths:
        refuse_table(path, "name its column with --column")
    return TextFiles(*paths)
