"""What a model's sources were like in training, to warn of inputs that are far longer."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np

from tfseqgen.data.sentences import split_sentences
from tfseqgen.errors import LostTextWarning

_FEWEST_TEXTS = 100
_MOST_TEXTS = 2000
_FEW = 0.1
_FAR = 1.5


@dataclasses.dataclass(frozen=True)
class UsualSources:
    """The length of the training sources, measured on a sample of them.

    Attributes:
        length: in characters, which 99% did not exceed.
        has_paragraphs: whether more than a few had several sentences.
    """

    length: int
    has_paragraphs: bool

    @classmethod
    def of(cls, sources: Sequence[str], earlier: Self | None) -> Self | None:
        """Measure these sources and add the earlier ones. A handful of sources shows nothing."""
        if len(sources) < _FEWEST_TEXTS:
            return earlier
        some = list(sources[:: len(sources) // _MOST_TEXTS + 1])
        length = int(np.percentile([len(text) for text in some], 99))
        has_paragraphs = bool(np.mean([_is_paragraph(text) for text in some]) > _FEW)
        if earlier is None:
            return cls(length, has_paragraphs)
        return cls(max(length, earlier.length), has_paragraphs or earlier.has_paragraphs)

    def warn_of_longer(self, inputs: Sequence[str], lines_before: int) -> bool:
        """Warn if more than a few inputs are far longer than usual. Return whether it warned."""
        lines = range(0, len(inputs), len(inputs) // _MOST_TEXTS + 1)
        some = zip(lines, inputs[:: lines.step], strict=True)
        longer = [line for line, text in some if self._is_longer(text)]
        if len(longer) <= _FEW * len(lines):
            return False
        usual = "texts" if self.has_paragraphs else "single sentences"
        warnings.warn(
            f"the model learned from {usual} of up to {self.length} characters, and may drop parts "
            f"of longer inputs, such as line {lines_before + longer[0] + 1}; --sentences "
            "(sentences=True) takes a paragraph sentence by sentence",
            LostTextWarning,
            stacklevel=2,
        )
        return True

    def _is_longer(self, text: str) -> bool:
        if len(text) > _FAR * self.length:
            return True
        return not self.has_paragraphs and _is_paragraph(text)


def _is_paragraph(text: str) -> bool:
    return len(split_sentences(text).sentences) > 1
