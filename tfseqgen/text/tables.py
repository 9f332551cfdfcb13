"""CSV and TSV files, as spreadsheets save them."""

import csv
from collections.abc import Collection, Iterator, Sequence

from tfseqgen.errors import InputError

_SEPARATORS = "\t,;|"
_MOST_TITLE_LINES = 20


def table_rows(
    lines: list[str], headers: Sequence[Collection[str]], name: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by their lowercased column names.

    The header is the first line that holds all the names of one of `headers`, and it shows the
    separator. Lines above it, and blank rows, are passed over.
    """
    start, separator, columns = _find_header(lines, headers, name)
    reader = csv.reader((f"{line}\n" for line in lines[start:]), delimiter=separator, strict=True)
    number = start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(columns) :])):
                raise InputError(
                    f"{name}, line {number}: has {len(cells)} cells under {len(columns)} columns; "
                    f"a text or a number that holds {separator!r} needs quotes around it"
                )
            if any(map(str.strip, cells)) and _names(cells) != columns:
                yield number, dict(zip(columns, cells, strict=False))
            number = start + reader.line_num + 1
    except csv.Error as error:
        cause = str(error).replace("\t", "\\t")
        raise InputError(
            f'{name}, line {number}: {cause}; a text with a " in it needs quotes around it, '
            'and "" for that mark'
        ) from error


def _find_header(
    lines: list[str], headers: Sequence[Collection[str]], name: str
) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            columns = _names(line.split(separator))
            for header in headers:
                if twice := [each for each in header if columns.count(each) > 1]:
                    raise InputError(f"{name}, line {number}: has two columns named {twice[0]}")
                if set(header) <= set(columns):
                    return number, separator, columns
    wanted = " or ".join(f"({', '.join(header)})" for header in headers)
    number, line = next(((n, x) for n, x in enumerate(lines, 1) if x.strip()), (1, ""))
    raise InputError(f"{name}, line {number}: expected the columns {wanted}, not {line!r:.60}")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().strip('"').strip().lower() for cell in cells]
