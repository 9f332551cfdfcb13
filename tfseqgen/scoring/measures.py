"""Every measure of one system's outputs that the inputs allow."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np
import sacrebleu

from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.resampling import Resampler
from tfseqgen.scoring.model_measures import Measures, ModelMeasures
from tfseqgen.scoring.ngrams import NgramTable, pooled_bleus
from tfseqgen.scoring.overlap import Overlap, sentence_chrf
from tfseqgen.scoring.references import References

if TYPE_CHECKING:
    from tfseqgen.scoring.text_classifier import TextClassifier


@dataclasses.dataclass(frozen=True)
class Judge:
    """Holds what outputs are measured against. Each part that is given adds its measures."""

    resampler: Resampler
    overlap: Overlap
    models: ModelMeasures
    sources: list[str] | None
    real: list[str] | None
    classifier: "TextClassifier | None"
    labels: list[int] | None

    @property
    def references(self) -> References:
        return self.overlap.references

    @property
    def real_set(self) -> References:
        """The texts that measures of whole sets compare with: the real ones, or the references."""
        return self.references if self.real is None else _singly(self.real)

    def with_references(self, references: References) -> "Judge":
        overlap = dataclasses.replace(self.overlap, references=references)
        return dataclasses.replace(self, overlap=overlap)

    def measure(self, outputs: list[str]) -> Measures:
        measures = self.overlap.measure(outputs, self.resampler) if self.references else {}
        if self.real is not None:
            measures["pooled_bleu"] = self.resampler.mean(self._pooled_bleu(outputs))
        return {
            **measures,
            **self.by_meaning(outputs),
            **self.models.similarity(outputs, _singly(self.sources), "source_similarity"),
            **self.models.perplexity(outputs),
            **self._by_classifier(outputs),
            **self.as_a_set(outputs, self.real_set),
            **self._by_words(outputs),
        }

    def by_meaning(self, outputs: list[str]) -> Measures:
        """Return the measures that compare each output with its references by an encoder."""
        return {
            **self.models.bert_scores(outputs, self.references),
            **self.models.similarity(outputs, self.references),
        }

    def as_a_set(self, outputs: list[str], real: References) -> Measures:
        """Return the measures that compare the outputs, as a set, with the `real` ones."""
        return {**self.models.mauve(outputs, real), **self.models.distances(outputs, real)}

    def rank(self, outputs: list[str]) -> tuple[str, np.ndarray] | None:
        """Return the best available measure of single outputs: its name, and its values.

        Higher is better.
        """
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

    def _by_classifier(self, outputs: list[str]) -> Measures:
        if self.classifier is None:
            return {}
        measures: Measures = {}
        probabilities = self.classifier.predict(outputs)
        if self.labels is not None:
            measures["accuracy"] = self.resampler.share(probabilities.argmax(axis=1) == self.labels)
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
        if self.overlap.tokenize is None:
            return texts
        split = sacrebleu.BLEU(tokenize=self.overlap.tokenize).tokenizer
        return [split(text.replace("\n", " ")) for text in texts]

    def _pooled_bleu(self, outputs: list[str]) -> np.ndarray:
        return pooled_bleus(self._spaced(outputs), self._spaced(self.real or []))


def _singly(texts: list[str] | None) -> References:
    """Return texts as references, one for each line."""
    return [[text] for text in texts or []]


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
