"""Exact match."""

import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfseqgen.generation.samples import Samples


def is_exact(output: str, reference: str) -> bool:
    """Return whether two texts are equal, but for Unicode form, line ends and outer spaces.

    >>> is_exact("if x:\\r\\n  y\\n", "if x:\\n  y"), is_exact("if x:\\n y", "if x:\\n  y")
    (True, False)
    """
    return _plain(output) == _plain(reference) != ""


def exact_matches(samples: "Samples") -> list[bool]:
    assert samples.references is not None
    return [is_exact(*pair) for pair in zip(samples.outputs, samples.references, strict=True)]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()
