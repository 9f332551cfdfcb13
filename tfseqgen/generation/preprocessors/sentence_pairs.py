"""Whether a corpus's targets render its sources sentence for sentence, as translations do.

The test needs no knowledge of a language: it compares the two sides' lengths and punctuation.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import regex

from tfseqgen.data.sentences import split_sentences

_FINAL_MARK = regex.compile(r"\p{STerm}\W{0,3}$")
_QUESTION_MARK = regex.compile(r"[?？؟;\u037e]\W{0,3}$")  # Greek asks with a semicolon.
_MARKUP = regex.compile(r"[\[\]{}=_<>|]")
_LABEL = regex.compile(r"[^:.?!]{1,60}:\s|[<\[]\S{1,20}[>\]]")  # "translate to German: ", "<2de>"


@dataclasses.dataclass(frozen=True)
class PairStatistics:
    """How the two sides of some pairs go together. A share is a fraction of the pairs.

    Attributes:
        correlation: of the logarithms of the sides' lengths.
        ratio: of the longer side's usual length to the shorter's. It is in characters or in bytes,
            whichever gives less, since scripts differ in both.
        spread: the standard deviation of the logarithm of the pairs' ratios.
        same_count: the share whose sides have equally many sentences.
        same_mood: the share in which both sides end with a question, or neither does.
        single_sentences: the share whose source is one sentence, with its final mark.
        one_sided: the share by which markup, or an opening label, is commoner on one side.
    """

    correlation: float
    ratio: float
    spread: float
    same_count: float
    same_mood: float
    single_sentences: float
    one_sided: float

    @classmethod
    def of(cls, pairs: Sequence[tuple[str, str]]) -> Self:
        def measure(function: Callable[[str], float]) -> np.ndarray:
            return np.array([[function(text) for text in pair] for pair in pairs])

        characters = np.log1p(measure(len))
        utf8 = np.log1p(measure(lambda text: len(text.encode(errors="replace"))))
        counts = measure(lambda text: len(split_sentences(text).sentences))
        is_ended = measure(lambda text: bool(_FINAL_MARK.search(text)))
        asks = measure(lambda text: bool(_QUESTION_MARK.search(text)))
        has_markup = measure(lambda text: bool(_MARKUP.search(text)))
        has_label = measure(lambda text: bool(_LABEL.match(text)))
        lengths_vary = np.ptp(characters, axis=0).all()
        return cls(
            correlation=float(np.corrcoef(characters.T)[0, 1]) if lengths_vary else 0.0,
            ratio=float(np.exp(min(_mean_difference(characters), _mean_difference(utf8)))),
            spread=float(np.std(characters[:, 0] - characters[:, 1])),
            same_count=float(np.mean(counts[:, 0] == counts[:, 1])),
            same_mood=float(np.mean(asks[:, 0] == asks[:, 1])),
            single_sentences=float(np.mean((counts[:, 0] == 1) & is_ended[:, 0])),
            one_sided=max(_mean_difference(has_markup), _mean_difference(has_label)),
        )

    @property
    def show_another_task(self) -> bool:
        """Whether the targets plainly do something else: reply, summarise, or describe data."""
        return (
            (self.correlation < 0.4 and self.spread > 0.4)
            or self.ratio > 1.7
            or self.same_count < 0.6
            or self.same_mood < 0.7
            or self.one_sided > 0.5
        )

    @property
    def show_sentence_for_sentence(self) -> bool:
        """Whether the pairs teach that. A glossary neither does, nor shows another task."""
        follows_length = self.correlation >= 0.6 and self.spread <= 0.4
        return follows_length and self.single_sentences >= 0.2 and not self.show_another_task


def _mean_difference(sides: np.ndarray) -> float:
    source, target = sides.mean(axis=0)
    return float(abs(source - target))
