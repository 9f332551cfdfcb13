"""The `score` recipe."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import SettingError
from tfseqgen.recipes.outputs import paths_in, write_report_or_show
from tfseqgen.recipes.settings import File, Files, Seed, Switch, argument, recipe, setting, switch
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    OUTPUTS,
    TableSettings,
    column_setting,
    seed_setting,
)
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS
from tfseqgen.scoring.metric_names import METRIC_CHOICES

if TYPE_CHECKING:
    from tfseqgen.results.result import Result
    from tfseqgen.scoring.text_classifier import TextClassifier

_OVERLAP = "BLEU and ROUGE"
_MODELS = "Metrics that need a model"
_PRETRAINED = "hf://OWNER/NAME or a Transformers folder"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreSettings(TableSettings):
    """Score one or several systems' outputs, with confidence intervals, p-values and baselines."""

    outputs: Files = argument("OUTPUTS ...", "a file a system; each is tested against the first")
    references: Files | None = setting(INPUTS, "FILE ...", "the references, line by line")
    sources: File | None = setting(INPUTS, "FILE", "the inputs, line by line")
    column: str | None = column_setting("each file of outputs")
    real: File | None = setting(INPUTS, "FILE", "human texts that are not paired with the outputs")
    metrics: list[Any] | None = setting(
        OUTPUTS, "METRIC ...", METRIC_CHOICES, default="all that the inputs allow"
    )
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

    @property
    def output_files(self) -> list[str]:
        """The paths of the outputs, which also name their systems."""
        return [os.fspath(path) for path in paths_in(self.outputs)]


@recipe(ScoreSettings)
def score(settings: ScoreSettings) -> "Result":
    """Score files of outputs, and return what `evaluation.compare_texts` does for their texts."""
    from tfseqgen.data.reading import read_lines
    from tfseqgen.results.report import check_report_path
    from tfseqgen.scoring.texts import compare_texts

    if settings.report is not None:
        check_report_path(settings.report)
    result = compare_texts(
        **(_read_table(settings) if settings.data else _read_files(settings)),
        real=read_lines(settings.real) if settings.real else None,
        classifier=_classifier(settings),
        labels=settings.label,
        **settings.given("language_model", "encoder", "layer", "seed"),
        **settings.given("metrics", "tokenize", "stem", "split_sentences"),
    )
    if settings.report is not None:
        write_report_or_show(result, settings.report)
    return result


def _read_files(settings: ScoreSettings) -> dict[str, Any]:
    from tfseqgen.data.reading import read_aligned, read_lines

    outputs, references = settings.output_files, paths_in(settings.references)

    def read(path: Any) -> list[str]:
        return _read_outputs(path, settings.column) if path in outputs else read_lines(path)

    paired = references + paths_in(settings.sources)
    paths = [*outputs, *paired]
    texts = dict(zip(paths, read_aligned(paths, read) if paired else map(read, paths), strict=True))
    return {
        "outputs": {path: texts[path] for path in outputs},
        "references": [texts[path] for path in references] or None,
        "sources": texts[settings.sources] if settings.sources else None,
    }


def _read_table(settings: ScoreSettings) -> dict[str, Any]:
    from tfseqgen.data.tables.examples import read_pair_columns

    sources, targets = read_pair_columns(settings.data, **settings.columns)
    outputs = {path: _read_outputs(path, settings.column) for path in settings.output_files}
    return {"outputs": outputs, "sources": sources, "references": targets}


def _read_outputs(path: str, column: str | None) -> list[str]:
    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.data.tables.formulas import unescape_formula

    outputs = column_or_lines(path, column)
    return list(outputs if column is None else map(unescape_formula, outputs))


def _classifier(settings: ScoreSettings) -> Any:
    if settings.classifier is not None:
        from tfseqgen.engine.loading import load

        return load(settings.classifier)
    return _train_classifier(settings, settings.classes) if settings.classes else None


def _train_classifier(settings: ScoreSettings, classes: list[str]) -> "TextClassifier":
    from tfseqgen.data.reading import read_lines

    corpora: dict[str, list[str]] = {}
    for spec in classes:
        name, _, path = spec.partition("=")
        if not (name and path):
            raise SettingError(f"`classes` {spec}: write it as NAME=FILE")
        corpora.setdefault(name, []).extend(read_lines(path))
    if settings.label not in (None, *corpora):
        raise SettingError(f"`label` {settings.label}: not one of {', '.join(corpora)}")

    import keras

    from tfseqgen.scoring.text_classifier import TextClassifier

    keras.utils.set_random_seed(DEFAULT_SEED if settings.seed is None else settings.seed)
    return TextClassifier.from_corpora(corpora)
