"""Every measure of one system's outputs that the inputs allow."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import sacrebleu

from tfseqgen.errors import InputError
from tfseqgen.results import frechet
from tfseqgen.results.arrays import as_rows
from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.scoring.ngrams import NgramTable
from tfseqgen.scoring.rouge import VARIANTS, rouge

if TYPE_CHECKING:
    from tfseqgen.generation.language_model import LanguageModel
    from tfseqgen.scoring.text_classifier import TextClassifier

Measures = dict[str, Estimate]


@dataclasses.dataclass(frozen=True)
class Judge:
    """What outputs are measured against. Each part that is given adds its measures."""

    resampler: Resampler
    tokenize: str | None
    references: list[list[str]]
    has_lone_references: bool
    sources: list[str] | None
    real: list[str] | None
    language_model: "LanguageModel | None"
    classifier: "TextClassifier | None"
    labels: np.ndarray | None
    encoder: Callable[[list[str]], Any] | None

    def measure(self, outputs: list[str]) -> Measures:
        return {
            **self._overlap(outputs),
            **self._by_models(outputs),
            **self._by_words(outputs),
        }

    def bleu(self) -> sacrebleu.BLEU:
        return sacrebleu.BLEU(tokenize=self.tokenize or "13a", force=True)

    def rank(self, outputs: list[str]) -> tuple[str, np.ndarray] | None:
        """The name of a measure of single outputs, and its values. Higher is better."""
        if self.references:
            chrf = sacrebleu.CHRF()
            rows = zip(outputs, *self.references, strict=True)
            return "chrF", np.array(
                [chrf.sentence_score(ours, theirs).score for ours, *theirs in rows]
            )
        if self.real is not None:
            return "pooled BLEU", self._pooled_bleu(outputs)
        if self.language_model is not None:
            log_probs, lengths = self._log_probs(outputs).T
            return "log-probability a token", log_probs / lengths
        if self.classifier is not None and self.labels is not None:
            probabilities = self.classifier.predict(outputs)[np.arange(len(outputs)), self.labels]
            return "the wanted class's probability", probabilities
        return None

    def _overlap(self, outputs: list[str]) -> Measures:
        measures = {}
        if self.references:
            for name, metric in (("bleu", self.bleu()), ("chrf", sacrebleu.CHRF())):
                # The two methods that sacreBLEU's own significance tests are built on.
                statistics = metric._extract_corpus_statistics(outputs, self.references)
                measures[name] = self.resampler.summed(statistics, _from_sums(metric))
            for variant in VARIANTS:
                best = [
                    100 * max(rouge(output, reference, variant=variant) for reference in references)
                    for output, *references in zip(outputs, *self.references, strict=True)
                ]
                measures[f"rouge_{variant.lower()}"] = self.resampler.mean(best)
        if self.real is not None:
            measures["pooled_bleu"] = self.resampler.mean(self._pooled_bleu(outputs))
        return measures

    def _by_models(self, outputs: list[str]) -> Measures:
        measures = {}
        count = len(outputs)
        if self.language_model is not None:
            measures["perplexity"] = self.resampler.summed(
                self._log_probs(outputs), lambda sums: math.exp(-sums[0] / sums[1])
            )
        if self.classifier is not None:
            probabilities = self.classifier.predict(outputs)
            if self.labels is not None:
                measures["accuracy"] = self.resampler.share(
                    probabilities.argmax(axis=1) == self.labels
                )
            measures["classifier_score"] = self.resampler.whole(
                count,
                lambda rows: inception_score(probabilities[rows], splits=1).mean,
                (1, probabilities.shape[1]),
            )
        real = self.real or [text for texts in self.references for text in texts]
        if self.encoder is not None and min(count, len(real)) >= 2:
            ours = self._encode(outputs)
            theirs = frechet.Gaussian(self._encode(real), "the real texts")
            measures["frechet"] = self.resampler.whole(
                count,
                lambda rows: frechet.between(theirs, frechet.Gaussian(ours[rows], "")),
                (0, math.inf),
            )
        return measures

    def _by_words(self, outputs: list[str]) -> Measures:
        whole = self.resampler.whole
        count = len(outputs)
        table = NgramTable(self._spaced(outputs), 4)
        numbers: dict[str, int] = {}
        text_ids = np.array([numbers.setdefault(text, len(numbers)) for text in outputs])
        measures = {
            "distinct_1": whole(count, lambda rows: table.distinct(rows, 1)),
            "distinct_2": whole(count, lambda rows: table.distinct(rows, 2)),
        }
        if count >= 2:
            measures["self_bleu"] = whole(count, lambda rows: table.self_bleu(rows).mean())
        measures["repeated"] = whole(
            count, lambda rows: 1 - len(np.unique(text_ids[rows])) / rows.sum()
        )
        measures["empty"] = self.resampler.share([not text for text in outputs])
        if self.sources is not None:
            pairs = zip(outputs, self.sources, strict=True)
            measures["copied"] = self.resampler.share(
                [_letters(ours) == _letters(theirs) != "" for ours, theirs in pairs]
            )
        measures["words"] = self.resampler.mean(table.lengths)
        return measures

    def _spaced(self, texts: list[str]) -> list[str]:
        return texts if self.tokenize is None else [*map(self.bleu().tokenizer, texts)]

    def _pooled_bleu(self, outputs: list[str]) -> np.ndarray:
        texts = self._spaced(outputs + (self.real or []))
        ours = np.arange(len(texts)) < len(outputs)
        return NgramTable(texts, 4).pooled_bleu(ours, ~ours)

    def _log_probs(self, outputs: list[str]) -> np.ndarray:
        """Each output's log-probability and number of tokens, [outputs, 2]."""
        model = self.language_model
        assert model is not None
        lengths = [
            min(len(ids) + 1, model.max_length) for ids in model.target_tokenizer.encode(outputs)
        ]
        return np.column_stack([model.log_prob(outputs), lengths])

    def _encode(self, texts: list[str]) -> np.ndarray:
        assert self.encoder is not None
        rows = as_rows(self.encoder(texts), "the encoder's output")
        if len(rows) != len(texts):
            raise InputError(f"the encoder gave {len(rows)} rows for {len(texts)} texts")
        return rows


def _from_sums(metric: Any) -> Callable[[np.ndarray], float]:
    return lambda sums: metric._compute_score_from_stats(sums.astype(np.int64).tolist()).score


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
