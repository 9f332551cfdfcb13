"""The `score` recipe."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError, SettingError
from tfseqgen.recipes.outputs import paths_in, write_report_or_show
from tfseqgen.recipes.settings import File, Files, Seed, Switch, argument, recipe, setting, switch
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    OUTPUTS,
    TableSettings,
    seed_setting,
)
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS
from tfseqgen.scoring.metric_names import METRIC_CHOICES, METRICS, Metric, metrics_for

if TYPE_CHECKING:
    from tfseqgen.results.result import Result
    from tfseqgen.scoring.text_classifier import TextClassifier
    from tfseqgen.scoring.text_files import TextFile

_OVERLAP = "BLEU and ROUGE"
_MODELS = "Metrics that need a model"
_PRETRAINED = "hf://OWNER/NAME or a Transformers folder"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreSettings(TableSettings):
    """Score one or several systems' outputs, with confidence intervals, p-values and baselines."""

    outputs: Files = argument(
        "OUTPUTS ...", "a file a system, or - for standard input; each is tested against the first"
    )
    references: Files | None = setting(INPUTS, "FILE ...", "the references, as lines or tables")
    sources: File | None = setting(INPUTS, "FILE", "the inputs, as lines or a table")
    column: str | None = setting(
        INPUTS, "NAME", "the column of each table of outputs", default="output"
    )
    real: File | None = setting(INPUTS, "FILE", "human texts that are not paired with the outputs")
    metrics: list[Any] | None = setting(
        OUTPUTS,
        "METRIC ...",
        f"{METRIC_CHOICES}; the verdict is on the first",
        default="all that the inputs allow",
    )
    schema: Any = setting(INPUTS, "FILE", "the JSON Schema that json_valid holds outputs to")
    tokenize: str | None = setting(
        _OVERLAP,
        "NAME",
        "sacreBLEU's tokenizer, or none if the text is tokenised",
        choices=BLEU_TOKENIZERS,
        default="by the references' script",
    )
    stem: Switch = switch(_OVERLAP, "ROUGE applies Porter's stemmer, as most papers do")
    split_sentences: Switch = switch(_OVERLAP, "split each line into sentences, for ROUGE-Lsum")
    encoder: Any = setting(
        _MODELS,
        "MODEL",
        f"for BERTScore, similarity, Fréchet distance, density and coverage: {_PRETRAINED}",
    )
    layer: int | None = setting(
        _MODELS, "N", "the encoder's layer for BERTScore", default="the paper's"
    )
    language_model: Any = setting(
        _MODELS, "MODEL", f"for perplexity and MAUVE: a .keras file, {_PRETRAINED}"
    )
    classifier: File | None = setting(_MODELS, "MODEL.keras", "a saved TextClassifier")
    classes: list[str] | None = setting(_MODELS, "NAME=FILE ...", "train a classifier on these")
    label: str | None = setting(_MODELS, "NAME", "the class that the outputs should have")
    report: File | None = setting(OUTPUTS, "FILE.html", "also write the result as a page")
    details: Switch = switch(OUTPUTS, "print every score, baseline and setting")
    seed: Seed | None = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(set(self.output_files)) < len(self.output_files):
            raise SettingError("the same file of outputs is given twice")
        if self.given("references", "sources"):
            self.refuse(
                ["data"], "holds the sources and the references: give it or those, not both"
            )
        if self.classifier:
            self.refuse(["classes"], "cannot go with `classifier`")
        if [*self.output_files, *paths_in(self.references), self.sources, self.real].count("-") > 1:
            raise SettingError("only one file can be -, the standard input")

    def reads_table(self) -> bool:
        return bool(self.given("data", "references", "sources"))

    @property
    def output_files(self) -> list[str]:
        """The paths of the outputs, which also name their systems."""
        return [os.fspath(path) for path in paths_in(self.outputs)]


@recipe(ScoreSettings)
def score(settings: ScoreSettings) -> "Result":
    """Score files of outputs, and return what `evaluation.compare_texts` does for their texts.

    A table's rows are matched by their source. `print` gives the verdict and a few rows, or with
    `details` all of them.

    Files that go by position are refused if a column shows that their orders differ. A column is
    never scored against itself.
    """
    from tfseqgen.results.report import check_report_path
    from tfseqgen.scoring.lining_up import line_up
    from tfseqgen.scoring.texts import compare_texts

    if settings.report is not None:
        check_report_path(settings.report)
    metrics = None if settings.metrics is None else metrics_for(settings.metrics)
    references, sources = _read_test_set(settings)
    texts = line_up(_read_outputs(settings, references), references, sources)
    result = compare_texts(
        texts.outputs,
        references=texts.references or None,
        sources=texts.sources,
        real=_plain_texts(settings.real) if settings.real else None,
        metrics=metrics,
        columns=_columns(sources or next(iter(references), None), metrics or []),
        classifier=_classifier(settings),
        labels=settings.label,
        **settings.given("language_model", "encoder", "layer", "seed"),
        **settings.given("tokenize", "stem", "split_sentences", "schema"),
    )
    notes = texts.notes + result.notes
    result = dataclasses.replace(result, notes=notes, is_brief=not settings.details)
    if settings.report is not None:
        write_report_or_show(result, settings.report)
    return result


def _read_test_set(settings: ScoreSettings) -> tuple[list["TextFile"], "TextFile | None"]:
    """Return the files of references, and the sources if they are given or a table has them."""
    from tfseqgen.data.tables.examples import open_test_set
    from tfseqgen.scoring.text_files import REFERENCES, SOURCES, TextFile, read_text_file

    if settings.data is not None:
        table, source, target = open_test_set(settings.data, **settings.columns)
        references = [TextFile.of_column(table, target, REFERENCES)]
        return references, TextFile.of_column(table, source, SOURCES)
    paths = paths_in(settings.references)
    references = [read_text_file(path, REFERENCES, settings.target_column) for path in paths]
    first = next((file for file in references if file.table), None)
    if settings.target_column and first is None:
        raise SettingError("`target_column` needs a table, as `data` or `references`")
    sources = None
    if settings.sources is not None:
        sources = read_text_file(settings.sources, SOURCES, settings.source_column)
    elif first is not None and first.table is not None and settings.source_column:
        sources = TextFile.of_column(first.table, settings.source_column, SOURCES)
    elif first is not None:
        sources = first.own_sources()
    if settings.source_column and not (sources and sources.table):
        raise SettingError("`source_column` needs a table, as `data`, `sources` or `references`")
    return references, sources


def _read_outputs(settings: ScoreSettings, references: list["TextFile"]) -> dict[str, "TextFile"]:
    from tfseqgen.scoring import text_files

    outputs = {}
    for path in settings.output_files:
        file = text_files.read_text_file(
            path, text_files.OUTPUTS, settings.column, is_table=settings.column is not None
        )
        for reference in filter(file.is_same_file, references if file.table else []):
            if reference.column == file.column:
                raise InputError(f"{path}: its column {file.column} would be scored against itself")
            if not settings.given("data", "target_column"):
                raise SettingError(
                    f"{path}: is given as both the outputs and the references; to score one of "
                    "its columns against another, give it as `data`, or name the `target_column`"
                )
        outputs[file.name] = file
    return outputs


def _plain_texts(path: File) -> list[str]:
    from tfseqgen.scoring.text_files import PLAIN_TEXTS, read_text_file

    return read_text_file(path, PLAIN_TEXTS).texts


def _columns(test_set: "TextFile | None", metrics: list[Metric]) -> dict[str, list[Any]] | None:
    """Return the cells of the test set's table, if a user's function is there to read them."""
    from tfseqgen.data.tables.records import as_columns, table_records

    if test_set is None or test_set.table is None or all(x.name in METRICS for x in metrics):
        return None
    return as_columns(table_records(test_set.table))


def _classifier(settings: ScoreSettings) -> Any:
    if settings.classifier is not None:
        from tfseqgen.engine.loading import load

        return load(settings.classifier)
    return _train_classifier(settings, settings.classes) if settings.classes else None


def _train_classifier(settings: ScoreSettings, classes: list[str]) -> "TextClassifier":
    corpora: dict[str, list[str]] = {}
    for spec in classes:
        name, _, path = spec.partition("=")
        if not (name and path):
            raise SettingError(f"`classes` {spec}: write it as NAME=FILE")
        corpora.setdefault(name, []).extend(_plain_texts(path))
    if settings.label not in (None, *corpora):
        raise SettingError(f"`label` {settings.label}: not one of {', '.join(corpora)}")

    import keras

    from tfseqgen.scoring.text_classifier import TextClassifier

    keras.utils.set_random_seed(DEFAULT_SEED if settings.seed is None else settings.seed)
    return TextClassifier.from_corpora(corpora)
