"""BLEU, chrF and ROUGE: what outputs share with their references."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sacrebleu

from tfseqgen.data.sentences import split_sentences
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.scoring.references import References, as_sets
from tfseqgen.scoring.rouge import VARIANTS, rouge


@dataclasses.dataclass(frozen=True)
class Overlap:
    """Measures outputs against fixed references by BLEU, chrF and ROUGE."""

    references: References
    tokenize: str | None = None
    stem: bool = False
    split_sentences: bool = False

    def measure(self, outputs: list[str], resampler: Resampler) -> dict[str, Estimate]:
        measures: dict[str, Estimate] = {}
        for name, metric in self._metrics.items():
            # The two methods that sacreBLEU's own significance tests are built on.
            statistics = metric._extract_corpus_statistics(_on_one_line(outputs), None)
            measures[name] = resampler.summed(statistics, _from_sums(metric))
        for variant in VARIANTS:
            measures[f"rouge_{variant.lower()}"] = resampler.mean(self.rouge(outputs, variant))
        return measures

    def rouge(self, outputs: list[str], variant: str) -> list[float]:
        """Return each line's ROUGE against its best reference, from 0 to 100."""

        def score(*texts: str) -> float:
            if variant == "Lsum" and self.split_sentences:
                texts = tuple("\n".join(split_sentences(text).sentences) for text in texts)
            return 100 * rouge(*texts, variant=variant, stem=self.stem)

        lines = zip(outputs, self.references, strict=True)
        return [
            max(score(output, reference) for reference in references)
            for output, references in lines
        ]

    def signatures(self) -> dict[str, str]:
        """Return the settings that a paper should quote with each score."""
        signatures = {name: str(metric.get_signature()) for name, metric in self._metrics.items()}
        stemmer = "Porter's stemmer" if self.stem else "no stemming"
        sentences = "sentences" if self.split_sentences else "line breaks"
        return {**signatures, "rouge": f"{stemmer}, Lsum by {sentences}"}

    @functools.cached_property
    def _metrics(self) -> dict[str, Any]:
        sets = as_sets([_on_one_line(references) for references in self.references])
        return {
            "bleu": sacrebleu.BLEU(tokenize=self.tokenize or "13a", force=True, references=sets),
            "chrf": sacrebleu.CHRF(references=sets),
        }


def sentence_chrf(outputs: list[str], references: References) -> np.ndarray:
    chrf = sacrebleu.CHRF()
    return np.array(
        [chrf.sentence_score(*line).score for line in zip(outputs, references, strict=True)]
    )


def _on_one_line(texts: list[str]) -> list[str]:
    return [text.replace("\n", " ") for text in texts]


def _from_sums(metric: Any) -> Callable[[np.ndarray], float]:
    return lambda sums: metric._compute_score_from_stats(sums.astype(np.int64).tolist()).score
