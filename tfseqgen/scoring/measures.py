"""The metrics of one system's outputs."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import sacrebleu

from tfseqgen.data.json_texts import NOT_JSON, parse_json_text
from tfseqgen.errors import InputError
from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.scoring.cases import Cases
from tfseqgen.scoring.json_scores import f1_of, field_counts, is_json_exact
from tfseqgen.scoring.metric_names import JSON_METRICS, METRICS, Metric, Need
from tfseqgen.scoring.model_measures import Measures, ModelMeasures
from tfseqgen.scoring.ngrams import NgramTable, pooled_bleus
from tfseqgen.scoring.overlap import Overlap, sentence_chrf
from tfseqgen.scoring.references import References, cleaned

if TYPE_CHECKING:
    from tfseqgen.constraints.schemas import Validator
    from tfseqgen.scoring.text_classifier import TextClassifier

PLAIN_METRICS = tuple(x for x in METRICS.values() if x.name not in JSON_METRICS)


@dataclasses.dataclass(frozen=True)
class Judge:
    """Holds what outputs are measured against, and gives those `metrics` that this allows.

    A metric's function gets the texts as they are. The other metrics get them `cleaned`.

    Attributes:
        real: cleaned texts that are not paired with the outputs.
        labels: the index of each line's wanted class.
        tokenize: sacreBLEU's tokenizer. With None, BLEU takes "13a" and spaces part the words.
        validator: of the schema that valid JSON must fit, if there is one.
    """

    models: ModelMeasures
    cases: Cases = dataclasses.field(default_factory=Cases)
    metrics: Sequence[Metric] = PLAIN_METRICS
    real: list[str] | None = None
    classifier: "TextClassifier | None" = None
    labels: list[int] | None = None
    tokenize: str | None = None
    stem: bool = False
    split_sentences: bool = False
    validator: "Validator | None" = None

    @property
    def resampler(self) -> Resampler:
        return self.models.resampler

    @functools.cached_property
    def sources(self) -> list[str] | None:
        return None if self.cases.sources is None else cleaned(self.cases.sources, "sources")

    @functools.cached_property
    def references(self) -> References:
        return [cleaned(line, "references") for line in self.cases.references]

    @functools.cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.references, self.tokenize, self.stem, self.split_sentences)

    @property
    def real_set(self) -> References:
        """The texts that measures of whole sets compare with: the real ones, or the references."""
        return self.references if self.real is None else _singly(self.real)

    def lacks(self, metric: Metric) -> Need | None:
        """Return the first of a metric's needs that is not met."""
        given = {
            Need.REFERENCES: self.cases.references,
            Need.SOURCES: self.cases.sources,
            Need.REAL: self.real,
            Need.REAL_OR_REFERENCES: self.real or self.cases.references,
            Need.ENCODER: self.models.embeddings,
            Need.PRETRAINED_ENCODER: self.models.bert_scorer,
            Need.FEATURES: self.models.embeddings or self.models.features,
            Need.LANGUAGE_MODEL: self.models.language_model,
            Need.CLASSIFIER: self.classifier is not None,
            Need.EXCLUSIVE_CLASSES: self.classifier is not None
            and not self.classifier.is_multi_label,
            Need.LABELS: self.labels,
        }
        return next((need for need in metric.needs if not given[need]), None)

    def check(self, count: int) -> None:
        """Refuse any of the metrics that cannot be measured on `count` outputs."""
        for metric in self.metrics:
            if need := self.lacks(metric):
                raise InputError(f"{metric.name} needs {need.value}")
            fewest = count
            if Need.REAL_OR_REFERENCES in metric.needs:
                fewest = min(count, sum(bool(text) for line in self.real_set for text in line))
            if fewest < metric.fewest:
                raise InputError(
                    f"{metric.name} needs {metric.fewest} texts, and there are {fewest}"
                )

    def measure(self, outputs: list[str], families: Collection[str] | None = None) -> Measures:
        """Return the estimates of the metrics, or only of those in these `families`."""
        metrics = [x for x in self.metrics if not self.lacks(x)]
        metrics = [x for x in metrics if families is None or x.family in families]
        texts, models, names = cleaned(outputs, "outputs"), self.models, [x.name for x in metrics]
        by_family: dict[str, Callable[[], Measures]] = {
            "function": lambda: {
                x.name: estimate
                for x in metrics
                if x.function and (estimate := self._by_function(x, outputs))
            },
            "json": lambda: self._by_json(outputs, names),
            "overlap": lambda: self.overlap.measure(texts, self.resampler, names),
            "pooled_bleu": lambda: {"pooled_bleu": self.resampler.mean(self._pooled_bleu(texts))},
            "bertscore": lambda: models.bert_scores(texts, self.references),
            "similarity": lambda: models.similarity(texts, self.references),
            "source_similarity": lambda: models.similarity(
                texts, _singly(self.sources), "source_similarity"
            ),
            "perplexity": lambda: models.perplexity(texts),
            "classifier": lambda: self._by_classifier(texts),
            "mauve": lambda: models.mauve(texts, self.real_set),
            "distances": lambda: models.distances(texts, self.real_set),
            "words": lambda: self._by_words(texts),
        }
        measures: Measures = {}
        for family in dict.fromkeys(metric.family for metric in metrics):
            measures |= by_family[family]()
        return {name: measures[name] for name in names if name in measures}

    def as_a_set(self, outputs: list[str], real: References) -> Measures:
        """Return the measures that compare the outputs, as a set, with the `real` ones."""
        judge = dataclasses.replace(self, cases=Cases(references=real), real=None)
        return judge.measure(outputs, ("mauve", "distances"))

    def rank(self, outputs: list[str]) -> tuple[str, np.ndarray] | None:
        """Return the best available measure of single outputs: its name, and its values.

        Higher is better.
        """
        first = self.metrics[0]
        if first.function is not None and first.higher_is_better and not first.is_share:
            scores = self.cases.scores(first, outputs)
            if not np.ma.is_masked(scores):
                return first.title, scores.data
        if first.family == "json" and self.references:
            counts = map(field_counts, outputs, self.cases.references)
            return METRICS["json_f1"].title, np.array(list(map(f1_of, counts)))
        outputs = cleaned(outputs, "outputs")
        if self.references and self.models.bert_scorer is not None:
            return "BERTScore", self.models.bert_scorer(outputs, self.references)[:, 2]
        if self.references:
            return "chrF", sentence_chrf(outputs, self.references)
        if self.real is not None:
            return "pooled BLEU", self._pooled_bleu(outputs)
        if self.models.language_model is not None:
            log_probs, lengths = self.models.language_model.log_probs(outputs).T
            per_token = log_probs / np.maximum(lengths, 1)
            # A blank with nothing to score would rank first.
            return "log-probability a token", np.where(lengths > 0, per_token, per_token.min())
        if self.classifier is not None and self.labels is not None:
            probabilities = self.classifier.predict(outputs)[np.arange(len(outputs)), self.labels]
            return "the wanted class's probability", probabilities
        if self.sources is not None and self.models.embeddings is not None:
            return "similarity to the source", self.models.cosines(outputs, _singly(self.sources))
        return None

    def _by_function(self, metric: Metric, outputs: list[str]) -> Estimate | None:
        scores = self.cases.scores(metric, outputs)
        if not scores.count():
            return None
        return self.resampler.share(scores) if metric.is_share else self.resampler.mean(scores)

    def _by_json(self, outputs: list[str], names: Collection[str]) -> Measures:
        measures: Measures = {}
        if "json_valid" in names:
            is_valid = self.validator.is_valid if self.validator else _is_json
            measures["json_valid"] = self.resampler.share(list(map(is_valid, outputs)))
        if lines := list(zip(outputs, self.cases.references, strict=False)):
            are_exact = [any(is_json_exact(ours, x) for x in theirs) for ours, theirs in lines]
            measures["json_exact"] = self.resampler.share(are_exact)
            measures["json_f1"] = self.resampler.summed([field_counts(*x) for x in lines], f1_of)
        return measures

    def _by_classifier(self, outputs: list[str]) -> Measures:
        assert self.classifier is not None
        measures: Measures = {}
        probabilities = self.classifier.predict(outputs)
        if self.labels is not None:
            is_right = probabilities.argmax(axis=1) == self.labels
            if self.classifier.is_multi_label:
                is_right = probabilities[np.arange(len(outputs)), self.labels] > 0.5
            measures["accuracy"] = self.resampler.share(is_right)
        if self.classifier.is_multi_label:
            return measures
        measures["classifier_score"] = self.resampler.whole(
            len(outputs),
            lambda rows: inception_score(probabilities[rows], splits=1).mean,
            (1, probabilities.shape[1]),
        )
        return measures

    def _by_words(self, outputs: list[str]) -> Measures:
        whole = self.resampler.whole
        count = len(outputs)
        table = NgramTable(self._spaced(outputs), 4)
        numbers: dict[str, int] = {}
        text_ids = np.array([numbers.setdefault(text, len(numbers)) for text in outputs])
        measures: Measures = {
            "distinct_1": whole(count, lambda rows: table.distinct(rows, 1)),
            "distinct_2": whole(count, lambda rows: table.distinct(rows, 2)),
        }
        if count >= 2:
            measures["self_bleu"] = whole(count, lambda rows: table.self_bleu(rows).mean())
        repeated = whole(count, lambda rows: 1 - len(np.unique(text_ids[rows])) / rows.sum())
        measures["repeated"] = dataclasses.replace(repeated, share_of=count)
        measures["empty"] = self.resampler.share([not text for text in outputs])
        if self.sources is not None:
            pairs = zip(outputs, self.sources, strict=True)
            measures["copied"] = self.resampler.share(
                [_letters(ours) == _letters(theirs) != "" for ours, theirs in pairs]
            )
        measures["words"] = self.resampler.mean(table.lengths)
        return measures

    def _spaced(self, texts: list[str]) -> list[str]:
        if self.tokenize is None:
            return texts
        split = sacrebleu.BLEU(tokenize=self.tokenize).tokenizer
        return [split(text.replace("\n", " ")) for text in texts]

    def _pooled_bleu(self, outputs: list[str]) -> np.ndarray:
        return pooled_bleus(self._spaced(outputs), self._spaced(self.real or []))


def _is_json(text: str) -> bool:
    return parse_json_text(text) is not NOT_JSON


def _singly(texts: list[str] | None) -> References:
    """Return texts as references, one for each line."""
    return [[text] for text in texts or []]


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
