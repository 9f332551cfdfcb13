import array
import copy
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.messages import is_messages
from tfseqgen.data.prompts import Chat, as_prompt, pack, unpack
from tfseqgen.data.spool import Spool
from tfseqgen.errors import InputError

_TEXTS_AT_ONCE = 512


class Lines(Sequence[str]):
    """A sequence of texts that stays on the disk, as `stream_lines` gives it.

    >>> lines = Lines(["one", "two", "three"])
    >>> len(lines), lines[-1], lines[:1] + ["four"] == ["one", "four"]
    (3, 'three', True)

    Args:
        texts: are read once, so a generator will do.
    """

    def __init__(self, texts: Iterable[str], *, _name: str = "texts") -> None:
        if isinstance(texts, str | bytes):
            raise InputError("Lines takes a sequence of texts, not one string: put it in a list")
        self._bytes = Spool(np.uint8)
        bounds = array.array("q", [0])
        self.may_hold_chats = False
        for index, given in enumerate(texts):
            text = as_text(given, _name, index)
            self.may_hold_chats |= isinstance(text, Chat)
            encoded = pack(text)
            self._bytes.append(encoded)
            bounds.append(bounds[-1] + len(encoded))
        self._bounds = np.frombuffer(bounds, np.int64)
        self._rows = np.arange(len(bounds) - 1, dtype=np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        """Return a text or, for a slice or an array of rows, `Lines` that share this one's file."""
        rows = self._rows[index]
        if isinstance(index, int | np.integer):
            return unpack(self._bytes.view().data[self._bounds[rows] : self._bounds[rows + 1]])
        chosen = copy.copy(self)
        chosen._rows = np.atleast_1d(rows)
        return chosen

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _TEXTS_AT_ONCE):
            rows = self._rows[first : first + _TEXTS_AT_ONCE]
            data = self._bytes.view().data
            spans = zip(self._bounds[rows].tolist(), self._bounds[rows + 1].tolist(), strict=True)
            yield from (unpack(data[start:end]) for start, end in spans)

    def __add__(self, more: Iterable[str]) -> "Lines":
        return Lines(itertools.chain(self, more))

    def __radd__(self, before: Iterable[str]) -> "Lines":
        return Lines(itertools.chain(before, self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Lines | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{len(self)} Lines: {[text[:40] for text in self[:3]]}>"


def as_text(text: object, name: str, index: int) -> str:
    """Return `name[index]` as a valid string, or raise an `InputError` that names it.

    A list of messages becomes a `Chat`.
    """
    if is_messages(text):
        return as_prompt(text, f"{name}[{index}]")
    if not isinstance(text, str | bytes):
        raise InputError(f"{name}[{index}] is {type(text).__name__}, not text")
    try:
        if isinstance(text, bytes):
            return text.decode()
        text.encode()  # Fails on a lone surrogate, which no tensor can hold.
    except UnicodeError as error:
        raise InputError(f"{name}[{index}] is not valid UTF-8: {error}") from error
    return text if isinstance(text, Chat) else str(text)
