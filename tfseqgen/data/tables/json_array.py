"""Cutting a JSON array of any size into its rows, even if it is all on one line."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import IO

from tfseqgen.data.json_values import DECODER, nesting_error
from tfseqgen.data.reading import MAX_LINE_BYTES, decode
from tfseqgen.errors import InputError

_BYTES_AT_ONCE = 2**18
_BETWEEN_ROWS = re.compile(r"[\ufeff \t\r\n,\[\]]*")


def array_pieces(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield each object with the text before it, and then the array's end.

    The pieces add up to the file, so that it can be written back as it was.
    """
    window = _Window(stream, name)
    expected = "["
    while True:
        gap = window.gap()
        marks = re.sub(r"[\ufeff\s]", "", gap)
        is_last = not window.has_more_than(gap)
        if is_last and marks == ("]" if expected == "," else "[]"):
            yield gap
            return
        if is_last or marks != expected or not window.text.startswith("{", window.start + len(gap)):
            cause = "the array does not end well" if is_last else "expected an object"
            raise InputError(
                f"{window.place(window.start + len(gap))}: {cause}; a table in JSON is one array "
                'of objects, or one object a line, such as {"messages": [...]}'
            )
        yield window.take_row(len(gap))
        expected = ","


class _Window:
    """The part of a stream that is being parsed: `text`, from `start` on."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream = stream
        self._name = name
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._first_line = 1
        self.text = ""
        self.start = 0

    def place(self, position: int) -> str:
        return f"{self._name}, line {self._line_at(position)}"

    def gap(self) -> str:
        """Return the punctuation and spaces before the next row."""
        while True:
            match = _BETWEEN_ROWS.match(self.text, self.start)
            assert match is not None
            if self.has_more_than(match[0]) or not self._read_more():
                return match[0]

    def has_more_than(self, gap: str) -> bool:
        return self.start + len(gap) < len(self.text)

    def take_row(self, offset: int) -> str:
        """Return the text up to the end of the object that begins `offset` further on."""
        while True:
            try:
                _, end = DECODER.raw_decode(self.text, self.start + offset)
            except RecursionError:
                raise nesting_error(self.place(self.start + offset)) from None
            except ValueError as error:
                if not (self._may_be_cut(error) and self._read_more()):
                    place = self.place(getattr(error, "pos", self.start + offset))
                    cause = getattr(error, "msg", str(error)).removesuffix(" starting at")
                    raise InputError(f"{place}: is not JSON: {cause}") from error
            else:
                piece, self.start = self.text[self.start : end], end
                return piece

    def _may_be_cut(self, error: ValueError) -> bool:
        """Return whether an error may come only from the window's end."""
        return isinstance(error, json.JSONDecodeError) and (
            error.msg.startswith("Unterminated") or error.pos > len(self.text) - len("-Infinity ")
        )

    def _line_at(self, position: int) -> int:
        return self._first_line + self.text.count("\n", 0, position)

    def _read_more(self) -> bool:
        """Extend the window, and return whether there was more. A long row doubles it."""
        size = len(self.text) - self.start
        if size > MAX_LINE_BYTES:
            raise InputError(f"{self.place(self.start)}: a row is over {MAX_LINE_BYTES >> 20} MB")
        raw = self._stream.read(min(max(size, _BYTES_AT_ONCE), MAX_LINE_BYTES + 1 - size))
        try:
            more = self._decoder.decode(raw, final=not raw)
        except UnicodeDecodeError as error:
            decode(error.object, self._name, self._line_at(len(self.text)))  # Names the cause.
            raise
        if raw:
            self._first_line = self._line_at(self.start)
            self.text, self.start = self.text[self.start :] + more, 0
        return bool(raw)
