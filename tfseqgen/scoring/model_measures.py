"""The measures that need an encoder or a language model."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.ops.vectors import unit_length
from tfseqgen.results import frechet, mauve
from tfseqgen.results.manifolds import Manifolds, usual_metrics
from tfseqgen.results.resampling import Estimate, Resampler, side_by_side
from tfseqgen.scoring.metric_names import METRICS
from tfseqgen.scoring.references import References
from tfseqgen.scoring.text_rows import TextRows
from tfseqgen.storage import is_path

if TYPE_CHECKING:
    from tfseqgen.scoring.bert_score import BertScorer
    from tfseqgen.scoring.language_model_scorer import LanguageModelScorer

Measures = dict[str, Estimate]


@dataclasses.dataclass(frozen=True)
class ModelMeasures:
    """Measures texts by an encoder and a language model. A method whose model is missing gives {}.

    A set of real texts comes as `References` too, since a line's several are not independent.

    Attributes:
        features: for the Fréchet distance alone, if there are no embeddings.
    """

    resampler: Resampler
    embeddings: TextRows | None = None
    bert_scorer: "BertScorer | None" = None
    language_model: "LanguageModelScorer | None" = None
    features: TextRows | None = None

    @classmethod
    def load(
        cls, resampler: Resampler, encoder: Any, layer: int | None, language_model: Any
    ) -> "ModelMeasures":
        # The scorers are imported here, so that scoring without a model never loads TensorFlow.
        models = cls(resampler)
        if is_path(encoder) or hasattr(encoder, "token_states"):
            from tfseqgen.scoring.bert_score import BertScorer

            scorer = BertScorer(encoder, layer, embeds=True)
            models = cls(resampler, scorer.embeddings, scorer)
        elif layer is not None:
            raise InputError("a layer needs a pretrained encoder")
        elif callable(encoder):
            models = cls(resampler, TextRows(encoder))
        elif encoder is not None:
            raise InputError(
                "the encoder must be hf://OWNER/NAME, a folder, a TextEncoder or a function, "
                f"not {encoder!r:.60}"
            )
        if language_model is not None:
            from tfseqgen.scoring.language_model_scorer import LanguageModelScorer

            models = dataclasses.replace(models, language_model=LanguageModelScorer(language_model))
        return models

    def bert_scores(self, outputs: list[str], references: References) -> Measures:
        if self.bert_scorer is None or not references:
            return {}
        precision, recall, f1 = map(self.resampler.mean, self.bert_scorer(outputs, references).T)
        return {"bertscore": f1, "bertscore_precision": precision, "bertscore_recall": recall}

    def similarity(
        self, outputs: list[str], references: References, name: str = "similarity"
    ) -> Measures:
        if self.embeddings is None or not references:
            return {}
        return {name: self.resampler.mean(self.cosines(outputs, references))}

    def cosines(self, outputs: list[str], references: References) -> np.ndarray:
        """Return the cosine of each output with its nearest reference, or 0 for a blank."""
        assert self.embeddings is not None
        pairs = [(x, y) for x, line in zip(outputs, references, strict=True) for y in line]
        ours, theirs = (
            unit_length(self.embeddings(side).astype(np.float64))
            for side in zip(*pairs, strict=True)
        )
        cosines = np.where([all(pair) for pair in pairs], np.sum(ours * theirs, axis=1), 0)
        return np.maximum.reduceat(cosines, np.cumsum([0, *map(len, references[:-1])]))

    def distances(self, outputs: list[str], real: References) -> Measures:
        """Return `frechet`, `density` and `coverage`."""
        encode = self.embeddings or self.features
        if encode is None:
            return {}
        texts, subsets = self._real_and_subsets(real, len(outputs))
        fewest = min(len(texts), len(outputs))
        if fewest < 2:
            return {}
        rows = encode(texts), encode(outputs)
        measures: Measures = {"frechet": frechet.jackknifed(*rows, subsets)}
        if self.embeddings and (metrics := usual_metrics(("density", "coverage"), fewest)):
            measures.update(Manifolds(*rows, metrics, subsets).estimates())
        return measures

    def mauve(self, outputs: list[str], real: References) -> Measures:
        if self.language_model is None:
            return {}
        texts, subsets = self._real_and_subsets(real, len(outputs))
        if min(len(texts), len(outputs)) < METRICS["mauve"].fewest:
            return {}
        states = self.language_model.last_states
        seed = self.resampler.seed
        return {"mauve": mauve.jackknifed(states(texts), states(outputs), subsets, seed)}

    def perplexity(self, outputs: list[str]) -> Measures:
        """Return the outputs' `perplexity`, unless they have no tokens to score."""
        if self.language_model is None:
            return {}
        statistics = self.language_model.log_probs(outputs)
        if not statistics[:, 1].any():
            return {}
        return {"perplexity": self.resampler.summed(statistics, perplexity_of)}

    def cautions(self, name: str, texts: Sequence[str]) -> Iterator[str]:
        for scorer in (self.bert_scorer, self.language_model):
            if scorer is not None:
                yield from scorer.cautions(name, texts)

    def _real_and_subsets(
        self, real: References, outputs: int
    ) -> tuple[list[str], tuple[np.ndarray, np.ndarray]]:
        lines = [line for line, texts in enumerate(real) for text in texts if text]
        subsets = self.resampler.subsets(len(real))[:, lines], self.resampler.subsets(outputs)
        return [text for texts in real for text in texts if text], side_by_side(*subsets)


def perplexity_of(sums: np.ndarray) -> float:
    """Return the perplexity of texts, from the sums of their log-probabilities and lengths."""
    return float(np.exp(-sums[0] / max(sums[1], 1)))
