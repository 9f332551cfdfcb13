"""Undoing the escapes with which `generate` keeps an output on one line."""

import re
from collections.abc import Sequence

from tfseqgen.scoring.references import References

LINE_BREAKS = {"\\n": "\n", "\\r": "\r"}
LINE_BREAKS_AND_TABS = {**LINE_BREAKS, "\\t": "\t"}


def unescaped(texts: Sequence[str], guides: References, escapes: dict[str, str]) -> list[str]:
    r"""Return texts with their escapes undone, but for those that are text in their own right.

    A backslash is written as it is, so `\n` may also be part of a path or of code. The `guides`,
    which are each line's references, tell which.

    >>> unescaped([r"a\nb", r"C:\new"], [["a\nc"], [r"C:\next"]], LINE_BREAKS)
    ['a\nb', 'C:\\new']
    """
    everything = "\0".join(text for line in guides for text in line)
    escapes = {x: y for x, y in escapes.items() if y in everything or x not in everything}
    lines = zip(texts, guides or [[]] * len(texts), strict=True)
    return [_unescaped(text, line, escapes) for text, line in lines]


def _unescaped(text: str, guides: list[str], escapes: dict[str, str]) -> str:
    for guide in guides:
        if guide.translate({ord(y): x for x, y in escapes.items()}) == text:
            return guide

    def undo(match: re.Match[str]) -> str:
        escape, character = match[0], escapes.get(match[0], match[0])
        if not any(escape in guide for guide in guides):
            return character
        in_context = text[max(match.start() - 1, 0) : match.end() + 1]
        is_text = any(in_context in guide or character not in guide for guide in guides)
        return escape if is_text else character

    return re.sub(r"\\[nrt]", undo, text)
