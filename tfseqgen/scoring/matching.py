"""Finding each source's row in another table, which may have been through a spreadsheet."""

import collections
import decimal
import re
import unicodedata
from collections.abc import Callable, Sequence

_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,3})?")
# What a spreadsheet replaces with something else: a formula, a date, a time or a long number.
_REPLACED = re.compile(r"\s*([-=+@].*|[\W\d]*\d[\W\d]*|\w+[-/ ]?\d+\s*|\d+[-/ ]?\w+\s*)", re.DOTALL)


def loose(source: str) -> str:
    """Return a source without what a spreadsheet may change in it.

    >>> loose("'=A1  \\r\\n+ 1"), loose("007") == loose("7.0")
    ('=a1 + 1', True)
    """
    text = unicodedata.normalize("NFKC", source).translate(_PLAIN_QUOTES)
    text = " ".join(text.casefold().split()).lstrip("' ")
    if _NUMBER.fullmatch(text):
        return str(decimal.Decimal(text.replace(",", ".")).normalize())
    return text


def rows_for(wanted: Sequence[str], given: Sequence[str]) -> list[list[int]]:
    """Return, for each wanted source, the rows of `given` that hold it. There may be none.

    A changed spelling counts only where it can stand for no other source.

    >>> rows_for(["a", "A", "007", "b", "a"], ["7", "A", "a"])
    [[2], [1], [0], [], [2]]
    """
    wanted = [source.strip() for source in wanted]
    unclaimed = collections.defaultdict(list)
    for row, source in enumerate(given):
        unclaimed[source.strip()].append(row)
    rows = {source: unclaimed.pop(source) for source in set(wanted) if source in unclaimed}

    missing = _grouped([x for x in dict.fromkeys(wanted) if x not in rows], loose)
    for key, spellings in _grouped(list(unclaimed), loose).items():
        if len(missing.get(key, ())) == 1:
            rows[missing[key][0]] = sorted(row for x in spellings for row in unclaimed.pop(x))

    spare = sorted(row for others in unclaimed.values() for row in others)
    lost = [row for row, source in enumerate(wanted) if source not in rows]
    if len(lost) == len(spare) < len(wanted) / 2 and all(
        _REPLACED.fullmatch(wanted[row]) for row in lost
    ):
        is_in_order = all(x not in rows or row in rows[x] for row, x in enumerate(wanted))
        if len(lost) == 1 or (is_in_order and lost == spare):
            for row, other in zip(lost, spare, strict=True):
                rows.setdefault(wanted[row], []).append(other)
    return [rows.get(source, []) for source in wanted]


def _grouped(texts: list[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(key(text), []).append(text)
    return groups
