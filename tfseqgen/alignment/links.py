import dataclasses
import re

import numpy as np

Link = tuple[int, int]
SPACES = " \t\n\r\v\f"
# Within a word: any other space, a control character, or one that has no width.
INNER_SPACES = (
    "[\x00-\x08\x0e-\x1f\x7f-\xa0\xad\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff]"
)
_WORD = re.compile(f"[^{SPACES}]+")


def linked_words(text: str) -> list[str]:
    """Return the words that links count. As in fast_align, only ASCII's spaces part them.

    >>> linked_words("10\N{NO-BREAK SPACE}000  km")
    ['10\\xa0000', 'km']
    """
    # Of all spaces only the plain one is printable, and `split` is much the quicker.
    return text.split() if text.isprintable() else _WORD.findall(text)


def closed_up(text: str) -> str:
    """Return a text without the spaces inside its words, so that a tokenizer leaves those whole.

    >>> closed_up("3\N{NARROW NO-BREAK SPACE}000 km")
    '3000 km'
    """
    return text if text.isprintable() else re.sub(INNER_SPACES, "", text)


@dataclasses.dataclass(frozen=True, eq=False)
class Alignment:
    """The links of one pair. `str` gives them in the Pharaoh format.

    >>> pair = Alignment({(1, 0), (0, 1)}, np.array([[0.1, 0.9], [0.8, 0.0]]))
    >>> str(pair), pair.pharaoh(confidence=True)
    ('0-1 1-0', '0-1:0.900 1-0:0.800')

    Attributes:
        links: (i, j) for source word i and target word j, counted from 0.
        posterior: the confidence in each possible link, [source words, target words]. It is empty
            for a pair that was passed over.
    """

    links: set[Link]
    posterior: np.ndarray = dataclasses.field(repr=False)

    def pharaoh(self, *, confidence: bool = False) -> str:
        """Return the links as `i-j` or, with `confidence`, as `i-j:0.900`."""
        if confidence:
            return " ".join([f"{i}-{j}:{self.posterior[i, j]:.3f}" for i, j in sorted(self.links)])
        return " ".join([f"{i}-{j}" for i, j in sorted(self.links)])

    def __str__(self) -> str:
        return self.pharaoh()
