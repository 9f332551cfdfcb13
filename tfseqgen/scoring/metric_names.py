"""The metrics of text that `score` and `--validate-by` take by name. None needs TensorFlow here.

A new metric of single outputs is one row of `METRICS`, with its `function`.
"""

import dataclasses
import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tfseqgen.errors import InputError
from tfseqgen.results.labels import HIGHER_IS_BETTER, LOWER_IS_BETTER, Label
from tfseqgen.scoring.exact import exact_matches

if TYPE_CHECKING:
    from tfseqgen.generation.samples import Reward


class Need(enum.Enum):
    """What a metric needs beside the outputs. The value is for messages."""

    REFERENCES = "references"
    SOURCES = "sources"
    REAL = "real texts"
    REAL_OR_REFERENCES = "references or real texts"
    ENCODER = "an encoder"
    PRETRAINED_ENCODER = "a pretrained encoder"
    FEATURES = "an encoder or a classifier"
    LANGUAGE_MODEL = "a language model"
    CLASSIFIER = "a classifier"
    EXCLUSIVE_CLASSES = "a classifier that gives each text one class"
    LABELS = "a label"


@dataclasses.dataclass(frozen=True)
class Metric:
    """A measure of a system's outputs.

    Attributes:
        name: its key in a result.
        title: its name in a sentence.
        family: the metrics of one family are computed together, by `measures.Judge`.
        higher_is_better: None for one that only describes the outputs.
        function: for the family "function", a reward: it gives a number for each output.
        is_share: whether the function gives only 0 and 1, so that its interval is exact.
        fewest: the texts that it needs on each side.
        alias: its name in a run's logs, if that is another.
    """

    name: str
    title: str
    family: str
    needs: tuple[Need, ...] = ()
    higher_is_better: bool | None = True
    function: "Reward | None" = None
    is_share: bool = False
    fewest: int = 1
    alias: str | None = None

    @property
    def log_name(self) -> str:
        """Its name in a run's logs, after `val_`."""
        return self.alias or self.name

    @property
    def label(self) -> Label:
        """How a table names it and shows its values."""
        direction = {True: HIGHER_IS_BETTER, False: LOWER_IS_BETTER, None: ""}[
            self.higher_is_better
        ]
        meaning = "0 to 100" if self.family == "overlap" else _MEANINGS.get(self.name)
        words = "; ".join(filter(None, [meaning, direction]))
        return Label(self.title.removeprefix("the "), words, self.name in _PERCENTAGES)

    @property
    def model_argument(self) -> str | None:
        """The argument that gives the model that it needs: "encoder" or "language_model"."""
        if Need.LANGUAGE_MODEL in self.needs:
            return "language_model"
        by_encoder = {Need.ENCODER, Need.PRETRAINED_ENCODER, Need.FEATURES}
        return "encoder" if by_encoder.intersection(self.needs) else None


JSON_METRICS = ("json_f1", "json_exact", "json_valid")
_MEANINGS = {
    "pooled_bleu": "against all the real texts",
    **dict.fromkeys(("similarity", "source_similarity"), "a cosine"),
    "density": "real texts get 1",
    "coverage": "of the real texts",
    "distinct_1": "different words, of all words",
    "distinct_2": "different word pairs, of all pairs",
    "self_bleu": "how alike the outputs are",
    "copied": "of the source",
    "words": "in words",
}
_PERCENTAGES = (
    *JSON_METRICS,
    *("exact", "pooled_bleu", "bertscore", "bertscore_precision", "bertscore_recall", "accuracy"),
    *("mauve", "coverage", "distinct_1", "distinct_2", "self_bleu", "repeated", "empty", "copied"),
)
_PAIRED = (Need.REFERENCES,)
_BERT = (Need.REFERENCES, Need.PRETRAINED_ENCODER)
_NEIGHBOURS = (Need.REAL_OR_REFERENCES, Need.ENCODER)
_TABLE = (
    Metric("bleu", "BLEU", "overlap", _PAIRED),
    Metric("chrf", "chrF", "overlap", _PAIRED),
    Metric("rouge_1", "ROUGE-1", "overlap", _PAIRED),
    Metric("rouge_2", "ROUGE-2", "overlap", _PAIRED),
    Metric("rouge_l", "ROUGE-L", "overlap", _PAIRED),
    Metric("rouge_lsum", "ROUGE-Lsum", "overlap", _PAIRED),
    Metric("exact", "exact match", "function", _PAIRED, function=exact_matches, is_share=True),
    Metric("json_f1", "field F1", "json", _PAIRED),
    Metric("json_exact", "exact JSON", "json", _PAIRED),
    Metric("json_valid", "valid JSON", "json"),
    Metric("pooled_bleu", "pooled BLEU", "pooled_bleu", (Need.REAL,)),
    Metric("bertscore", "BERTScore", "bertscore", _BERT),
    Metric("bertscore_precision", "BERTScore's precision", "bertscore", _BERT),
    Metric("bertscore_recall", "BERTScore's recall", "bertscore", _BERT),
    Metric("similarity", "similarity", "similarity", (Need.REFERENCES, Need.ENCODER)),
    Metric(
        "source_similarity",
        "similarity to the source",
        "source_similarity",
        (Need.SOURCES, Need.ENCODER),
    ),
    Metric(
        "perplexity",
        "the outputs' perplexity",
        "perplexity",
        (Need.LANGUAGE_MODEL,),
        higher_is_better=False,
        alias="output_perplexity",  # A run's `perplexity` is the model's own, on the targets.
    ),
    Metric("accuracy", "the classifier's accuracy", "classifier", (Need.CLASSIFIER, Need.LABELS)),
    Metric(
        "classifier_score",
        "the classifier score",
        "classifier",
        (Need.CLASSIFIER, Need.EXCLUSIVE_CLASSES),
    ),
    Metric("mauve", "MAUVE", "mauve", (Need.REAL_OR_REFERENCES, Need.LANGUAGE_MODEL), fewest=10),
    Metric(
        "frechet",
        "Fréchet distance",
        "distances",
        (Need.REAL_OR_REFERENCES, Need.FEATURES),
        higher_is_better=False,
        fewest=2,
    ),
    Metric("density", "density", "distances", _NEIGHBOURS, fewest=6),
    Metric("coverage", "coverage", "distances", _NEIGHBOURS, fewest=6),
    Metric("distinct_1", "distinct-1", "words"),
    Metric("distinct_2", "distinct-2", "words"),
    Metric("self_bleu", "Self-BLEU", "words", higher_is_better=False, fewest=2),
    Metric("repeated", "the share of repeats", "words", higher_is_better=False),
    Metric("empty", "the share of blanks", "words", higher_is_better=False),
    Metric("copied", "the share of copies", "words", (Need.SOURCES,), higher_is_better=False),
    Metric("words", "the mean length", "words", higher_is_better=None),
)
METRICS = {metric.name: metric for metric in _TABLE}
_ALIASES = {
    "rouge": "rouge_l",
    "rougel": "rouge_l",
    "rouge1": "rouge_1",
    "rouge2": "rouge_2",
    "rougelsum": "rouge_lsum",
    "output_perplexity": "perplexity",
}
# For `--help`.
METRIC_CHOICES = (
    "bleu, chrf, rouge, exact, json_f1, json_exact, json_valid, bertscore, another metric of text, "
    "FILE.py:FUNCTION, reconstruction:MODEL, or the FILE.keras of a model that scores outputs"
)
RECONSTRUCTION = "reconstruction"
NO_REVERSE_MODEL = (
    "name its reverse model, as reconstruction:MODEL. That is a model trained from the targets to "
    "the sources, or the file that tune --reward reconstruction --reward-out FILE.keras keeps"
)


def metric_for(spec: Any) -> Metric:
    """Return the metric that a name, a FILE.py:FUNCTION, a model or a function stands for.

    >>> metric_for("rouge").name, metric_for("rouge").log_name
    ('rouge_l', 'rouge')
    """
    if isinstance(spec, Metric):
        return spec
    if not isinstance(spec, str):
        return _own_metric(spec)
    if spec.endswith(".py") or spec.rpartition(":")[0].endswith(".py"):
        from tfseqgen.scoring.own_functions import load_function  # NumPy would slow `--help`.

        return _own_metric(load_function(spec), spec.rpartition(":")[2])
    kind, _, model_name = spec.partition(":")
    if kind.lower() == RECONSTRUCTION and not model_name:
        raise InputError(f"the metric {RECONSTRUCTION}: {NO_REVERSE_MODEL}")
    if kind.lower() == RECONSTRUCTION or spec.lower().endswith(".keras"):
        from tfseqgen.generation.scorers import loading  # It loads TensorFlow.

        if kind.lower() == RECONSTRUCTION:
            return _own_metric(loading.load_reconstructor(model_name))
        return _own_metric(loading.load_scorer(spec))
    name = spec.lower().replace("-", "_")
    if name in _ALIASES:
        return dataclasses.replace(METRICS[_ALIASES[name]], alias=name)
    if name not in METRICS:
        raise InputError(
            f"a metric must be FILE.py:FUNCTION or one of {', '.join(METRICS)}, not {spec!r}"
        )
    return METRICS[name]


def metrics_for(specs: Any) -> list[Metric]:
    """Return the metrics that one spec or several stand for, each once."""
    is_several = isinstance(specs, Iterable) and not isinstance(specs, str) and not callable(specs)
    metrics: dict[str, Metric] = {}
    for metric in map(metric_for, dict.fromkeys(specs) if is_several else [specs]):
        if metrics.setdefault(metric.name, metric).function is not metric.function:
            raise InputError(f"two metrics are named {metric.name}: rename one function")
    if not metrics:
        raise InputError("give at least one metric")
    return list(metrics.values())


def _own_metric(function: Any, name: str | None = None) -> Metric:
    from tfseqgen.generation.samples import name_of
    from tfseqgen.scoring.own_functions import as_reward

    name = (name or getattr(function, "metric_name", None) or name_of(function)).strip("<>")
    if name in (*METRICS, *_ALIASES, "loss"):  # It would pass for ours, or replace a log.
        name = f"own_{name}"
    needs = {Need.REFERENCES: "needs_references", Need.SOURCES: "needs_sources"}
    return Metric(
        name,
        name,
        "function",
        tuple(need for need, flag in needs.items() if getattr(function, flag, False)),
        higher_is_better=bool(getattr(function, "higher_is_better", True)),
        function=as_reward(function),
    )
