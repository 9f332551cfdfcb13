"""The lines of a pipe or a terminal, in batches as they arrive."""

import io
from collections.abc import Iterator
from typing import Any

from tfseqgen.data.encodings import in_utf8
from tfseqgen.data.reading import utf8_lines

_BYTES_AT_ONCE = 2**20


class ArrivingLines:
    """Reads a stream's lines in batches, each of all the lines that have arrived so far.

    A slow writer gets an answer to each line, and a fast one is still answered in bulk.
    """

    def __init__(self, stream: Any, name: str) -> None:
        self._stream: Any = in_utf8(stream, name)
        self._name = name
        self._waiting = io.BytesIO()
        self._last_line_end = 0

    def __iter__(self) -> Iterator[str]:
        return utf8_lines(self, self._name)  # type: ignore[arg-type]

    def batches(self) -> Iterator[list[str]]:
        batch = []
        for line in self:
            batch.append(line)
            if self._waiting.tell() >= self._last_line_end:  # The next line would need a wait.
                yield batch
                batch = []

    def readline(self, limit: int) -> bytes:
        line = self._waiting.readline(limit)
        while not line.endswith(b"\n") and len(line) < limit:
            if not (data := self._stream.read1(_BYTES_AT_ONCE)):
                break
            self._waiting, self._last_line_end = io.BytesIO(data), data.rfind(b"\n") + 1
            line += self._waiting.readline(limit - len(line))
        return line
