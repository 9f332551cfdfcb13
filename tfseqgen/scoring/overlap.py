"""BLEU, chrF and ROUGE: what outputs share with their references."""

import dataclasses
import functools
from collections.abc import Callable, Collection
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

    def measure(
        self, outputs: list[str], resampler: Resampler, names: Collection[str]
    ) -> dict[str, Estimate]:
        """Return the estimates of those of its metrics that are among `names`."""
        measures: dict[str, Estimate] = {}
        for name in ("bleu", "chrf"):
            if name in names:
                metric = self._bleu if name == "bleu" else self._chrf
                # The two methods that sacreBLEU's own significance tests are built on.
                statistics = metric._extract_corpus_statistics(_on_one_line(outputs), None)
                measures[name] = resampler.summed(statistics, _from_sums(metric))
        for variant in VARIANTS:
            if (name := f"rouge_{variant.lower()}") in names:
                measures[name] = resampler.mean(self.rouge(outputs, variant))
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

    def signatures(self, names: Collection[str]) -> dict[str, str]:
        """Return the settings that a paper should quote with the scores of these metrics."""
        signatures = {}
        if "bleu" in names:
            signatures["bleu"] = str(self._bleu.get_signature())
        if "chrf" in names:
            signatures["chrf"] = str(self._chrf.get_signature())
        if any(name.startswith("rouge_") for name in names):
            stemmer = "Porter's stemmer" if self.stem else "no stemming"
            sentences = "sentences" if self.split_sentences else "line breaks"
            signatures["rouge"] = f"{stemmer}, Lsum by {sentences}"
        return signatures

    @functools.cached_property
    def _bleu(self) -> Any:
        tokenize = self.tokenize or "13a"
        split = sacrebleu.BLEU(tokenize=tokenize).tokenizer
        # With no 4-gram in the references, even perfect outputs would score 0.
        is_short = all(len(split(text).split()) < 4 for line in self.references for text in line)
        return sacrebleu.BLEU(
            tokenize=tokenize, force=True, effective_order=is_short, references=self._sets()
        )

    @functools.cached_property
    def _chrf(self) -> Any:
        return sacrebleu.CHRF(references=self._sets())

    def _sets(self) -> list[list[Any]]:
        return as_sets([_on_one_line(references) for references in self.references])


def sentence_chrf(outputs: list[str], references: References) -> np.ndarray:
    chrf = sacrebleu.CHRF()
    return np.array(
        [chrf.sentence_score(*line).score for line in zip(outputs, references, strict=True)]
    )


def _on_one_line(texts: list[str]) -> list[str]:
    return [text.replace("\n", " ") for text in texts]


def _from_sums(metric: Any) -> Callable[[np.ndarray], float]:
    return lambda sums: metric._compute_score_from_stats(sums.astype(np.int64).tolist()).score
