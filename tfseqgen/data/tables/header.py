"""Finding the header of a CSV or TSV file, which may have a title above it."""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tfseqgen.data.reading import without_line_end
from tfseqgen.data.tables.table import Headers, fold
from tfseqgen.errors import InputError

SEPARATORS = ",\t;|"
_MOST_TITLE_LINES = 20


class Header(NamedTuple):
    """A line that may be the header, as one separator splits it."""

    line: int  # Counted from 1.
    text: str
    cells: list[str]
    separator: str

    @property
    def names(self) -> list[str]:
        return [name for name in map(fold, self.cells) if name]

    @property
    def shape(self) -> tuple[str, int]:
        return self.separator, len(self.cells)


def find_header(lines: Sequence[str], headers: Headers, name: str) -> Header:
    """Return the first line with all the names of one of `headers`.

    Failing that, the likeliest line, whose columns a message can list.
    """
    candidates = list(_readings(lines, name))
    if not candidates:
        raise InputError(f"{name}: has no header in its first {_MOST_TITLE_LINES} lines")
    matching = [x for x in candidates if any(_holds(x, names, candidates) for names in headers)]
    if matching:
        # A line of one name may be a title.
        return max(matching, key=lambda x: (len(x.names) > 1, -x.line, len(x.cells)))
    shapes = collections.Counter(x.shape for x in candidates)
    return max(candidates, key=lambda x: (len(x.names) > 1, shapes[x.shape], -x.line))


def _readings(lines: Sequence[str], name: str) -> Iterator[Header]:
    """Yield each of the first lines, as each separator would split it."""
    is_tsv = re.search(r"\.tsv(\.gz)?$", name, re.IGNORECASE)
    separators = sorted(SEPARATORS, key=lambda mark: mark != "\t") if is_tsv else SEPARATORS
    for number, line in enumerate(itertools.islice(lines, _MOST_TITLE_LINES), 1):
        bare = without_line_end(line).replace("\r", " ")
        for separator in separators:
            cells = next(csv.reader([bare], delimiter=separator), [])
            if (reading := Header(number, line, cells, separator)).names:
                yield reading


def _holds(line: Header, names: Collection[str], others: list[Header]) -> bool:
    if not {*map(fold, names)} <= set(line.names):
        return False
    # One name alone may be a value in a row, and the real header then stands above it.
    return len(names) > 1 or not any(_could_head(above, line) for above in others)


def _could_head(above: Header, line: Header) -> bool:
    is_as_full = len(above.names) >= max(len(line.names), 2) and above.shape == line.shape
    is_prose = above.separator + " " in above.text and above.separator + " " not in line.text
    return above.line < line.line and is_as_full and not is_prose
