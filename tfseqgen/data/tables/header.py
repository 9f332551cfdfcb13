"""Finding the header of a CSV or TSV file, which may have a title above it, or none at all."""

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tfseqgen.data.options import USUAL_COLUMNS
from tfseqgen.data.reading import without_line_end
from tfseqgen.data.tables.table import Headers, fold, position_of
from tfseqgen.errors import InputError

SEPARATORS = ",\t;|"
MOST_TITLE_LINES = 20
_USUAL_PAIRS = [{*names} for names in USUAL_COLUMNS if all(names)]


class Header(NamedTuple):
    """A record that may be the header, as one separator splits it."""

    line: int  # Its first, counted from 1. It is 0 if the file has no header.
    last_line: int
    text: str
    cells: list[str]
    separator: str

    @property
    def names(self) -> list[str]:
        return [name for name in map(fold, self.cells) if name]

    @property
    def shape(self) -> tuple[str, int]:
        return self.separator, len(self.cells)


def find_header(
    lines: Sequence[str], headers: Headers, name: str, separator: str | None = None
) -> Header:
    """Return the first record with all the names of one of `headers`.

    Failing that, the likeliest one, whose columns a message can list. If the names are all numbers,
    they count the columns of a file that has no header.
    """
    is_tsv = re.search(r"\.tsv(\.gz)?$", name, re.IGNORECASE)
    separators = separator or sorted(SEPARATORS, key=lambda mark: not (is_tsv and mark == "\t"))
    candidates = list(_readings(lines, separators))
    if not candidates:
        raise InputError(f"{name}: has no header in its first {MOST_TITLE_LINES} lines")
    positions = [position_of(name) or 0 for names in headers for name in names]
    if all(positions):
        first = _first_row(candidates, max(positions), "\t" if is_tsv else None)
        is_named = max(positions) > len(first.cells) and any(
            _holds(first, names, candidates) for names in headers
        )
        if is_named or _is_evidently_header(first, candidates):
            return first
        return Header(0, 0, "", [str(x + 1) for x in range(len(first.cells))], first.separator)
    headers = [[x for x in names if not position_of(x)] or names for names in headers]
    matching = [x for x in candidates if any(_holds(x, names, candidates) for names in headers)]
    if matching:
        # A line of one name may be a title.
        return max(matching, key=lambda x: (_heads_columns(x, candidates), -x.line, len(x.cells)))
    shapes = collections.Counter(x.shape for x in candidates)
    # A title fills only its first cell. Above its index, pandas leaves that one blank.
    return max(candidates, key=lambda x: (any(map(fold, x.cells[1:])), shapes[x.shape], -x.line))


def _readings(lines: Sequence[str], separators: Sequence[str]) -> Iterator[Header]:
    """Yield the record that begins on each of the first lines, as each separator would split it."""
    top = [*itertools.islice(lines, 2 * MOST_TITLE_LINES)]
    bare = [without_line_end(line).replace("\r", " ") for line in top]
    for start, separator in itertools.product(range(min(len(top), MOST_TITLE_LINES)), separators):
        cells, end = next(csv.reader([bare[start]], delimiter=separator), []), start + 1
        if bare[start].count('"') % 2:  # A cell may go on in the next line.
            reader = csv.reader((f"{x}\n" for x in bare[start:]), delimiter=separator, strict=True)
            with contextlib.suppress(csv.Error):
                cells, end = next(reader), start + reader.line_num
        if (reading := Header(start + 1, end, "".join(top[start:end]), cells, separator)).names:
            yield reading


def _first_row(candidates: list[Header], width: int, separator: str | None) -> Header:
    """Return the first record of the shape that most have, with `width` cells if it can."""
    shapes = collections.Counter(x.shape for x in candidates)
    count = len({x.line for x in candidates})

    def likelihood(row: Header) -> tuple[int, ...]:
        is_common = len(row.cells) > 1 and 2 * shapes[row.shape] >= count
        fits = row.separator == separator and len(row.cells) >= width
        return fits, is_common, shapes[row.shape], row.separator != ","  # Prose has commas too.

    return max(candidates, key=likelihood)


def _is_evidently_header(first: Header, others: list[Header]) -> bool:
    """Return whether a first row has the usual names, or numbers its columns as pandas does."""
    if any(pair <= set(first.names) for pair in _USUAL_PAIRS):
        return True
    numbers = [str(number) for number in range(len(first.names) + 1)]
    rows = [x for x in others if x.shape == first.shape and x.line > first.line]
    has_words = any(re.search(r"[^\W\d]", row.text) for row in rows)
    return len(first.names) > 1 and first.names in (numbers[:-1], numbers[1:]) and has_words


def _heads_columns(line: Header, others: list[Header]) -> bool:
    """Return whether a line has several names, and most of what follows has such cells too."""
    below = [x for x in others if x.line > line.last_line and x.separator == line.separator]
    if len(line.names) < 2 or not below:
        return len(line.names) > 1 and line.line == others[0].line
    return len(below[0].cells) > 1 or 2 * sum(len(x.cells) > 1 for x in below) > len(below)


def _holds(line: Header, names: Collection[str], others: list[Header]) -> bool:
    # Of `translation.en`, the header has the first part.
    if not all({name, name.partition(".")[0]} & set(line.names) for name in map(fold, names)):
        return False
    # One name alone may be a value in a row, and the real header then stands above it.
    return len(names) > 1 or not (
        any(_could_head(above, line) for above in others) or _is_in_one_column(line, names, others)
    )


def _could_head(above: Header, line: Header) -> bool:
    is_as_full = len(above.names) >= max(len(line.names), 2) and above.shape == line.shape
    is_prose = above.separator + " " in above.text and above.separator + " " not in line.text
    return above.line < line.line and is_as_full and not is_prose


def _is_in_one_column(line: Header, names: Collection[str], others: list[Header]) -> bool:
    """Return whether a lone cell is a row under another header, and no header under a title."""
    texts = {x.last_line: x.text for x in others}
    if len(line.cells) > 1 or (above := texts.get(line.line - 1)) is None:
        return False
    is_under_a_name = bool(re.fullmatch(r"\W*\w+\W*", above)) and line.cells[0] not in names
    return is_under_a_name or line.line - 2 in texts
