"""What a model's sources were like in training, which says how to read a paragraph."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np

from tfseqgen.data.examples import Pairs
from tfseqgen.data.sentences import split_sentences
from tfseqgen.data.texts import pick
from tfseqgen.errors import LostTextWarning
from tfseqgen.generation.preprocessors.sentence_pairs import PairStatistics

_FEWEST_TEXTS = 100
_MOST_TEXTS = 2000
_FEW = 0.1
_FAR = 1.5


@dataclasses.dataclass(frozen=True)
class UsualSources:
    """The training sources, measured on a sample of them.

    Attributes:
        length: in characters, which 99% did not exceed.
        has_paragraphs: whether more than a few had several sentences.
        sentence_for_sentence: whether each sentence's target was its rendering, as in translation.
            The model then answers a paragraph sentence by sentence. It is None in a file of
            release 0.1, which did not measure this.
    """

    length: int
    has_paragraphs: bool
    sentence_for_sentence: bool | None = None

    @classmethod
    def of_pairs(cls, pairs: Pairs, earlier: Self | None) -> Self | None:
        """Measure these pairs and add the earlier ones. A handful of pairs shows nothing."""
        if len(pairs) < _FEWEST_TEXTS:
            return earlier
        # At random, since a fixed step could keep meeting one kind of pair.
        rows = np.sort(np.random.default_rng(0).permutation(len(pairs))[:_MOST_TEXTS])
        sources, targets = pick(pairs.sources, rows), pick(pairs.targets, rows)
        length = int(np.percentile([len(text) for text in sources], 99))
        has_paragraphs = bool(np.mean([_is_paragraph(text) for text in sources]) > _FEW)
        statistics = PairStatistics.of(list(zip(sources, targets, strict=True)))
        by_sentence: bool | None = statistics.show_sentence_for_sentence
        if earlier is None:
            return cls(length, has_paragraphs, by_sentence)
        if not (by_sentence or statistics.show_another_task):
            by_sentence = earlier.sentence_for_sentence
        has_paragraphs |= earlier.has_paragraphs
        return cls(max(length, earlier.length), has_paragraphs, by_sentence)

    def warn_of_longer(self, inputs: Sequence[str], lines_before: int) -> bool:
        """Warn if more than a few inputs are far longer than usual. Return whether it warned.

        For an older model that may be a translator, and does not split, one such input is enough.
        """
        lines = range(0, len(inputs), len(inputs) // _MOST_TEXTS + 1)
        some = zip(lines, inputs[:: lines.step], strict=True)
        longer = [line for line, text in some if self._is_longer(text)]
        may_translate = self.sentence_for_sentence is None and not self.has_paragraphs
        if len(longer) <= (0 if may_translate else _FEW * len(lines)):
            return False
        usual = "texts" if self.has_paragraphs and not self.sentence_for_sentence else "sentences"
        advice = "; if it translates, give --sentences (sentences=True)"
        warnings.warn(
            f"the model learned from {usual} of up to {self.length} characters, and may drop parts "
            f"of longer ones, such as in line {lines_before + longer[0] + 1}"
            + ("" if self.sentence_for_sentence else advice),
            LostTextWarning,
            stacklevel=2,
        )
        return True

    def _is_longer(self, text: str) -> bool:
        if self.sentence_for_sentence:
            return max(map(len, split_sentences(text).sentences)) > _FAR * self.length
        if len(text) > _FAR * self.length:
            return True
        return not self.has_paragraphs and _is_paragraph(text)


def _is_paragraph(text: str) -> bool:
    return len(split_sentences(text).sentences) > 1
