"""Putting the files of outputs, references and sources in one order, row for row."""

import collections
import dataclasses
import textwrap
from collections.abc import Mapping, Sequence

from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.formulas import unescape_formula
from tfseqgen.data.tables.turns import context_columns, holds_conversations, read_prompts
from tfseqgen.errors import InputError, SettingError
from tfseqgen.scoring.escapes import LINE_BREAKS, LINE_BREAKS_AND_TABS, unescaped
from tfseqgen.scoring.matching import loose, rows_for
from tfseqgen.scoring.references import References, rows_by_source
from tfseqgen.scoring.text_files import REFERENCES, SOURCES, TextFile


@dataclasses.dataclass(frozen=True)
class LinedUp:
    """Texts in which item n of every list belongs to row n of the test set."""

    outputs: dict[str, list[str]]
    references: list[list[str]]
    sources: list[str] | None
    notes: list[str]


def line_up(
    outputs: Mapping[str, TextFile], references: Sequence[TextFile], sources: TextFile | None
) -> LinedUp:
    """Match a table's rows by their source where it has one, and any other file's by position."""
    if not references and sources is None:
        # Answered tables still pair with each other, for the tests between systems.
        first = next(iter(outputs.values()))
        sources = first.own_sources() if len(outputs) > 1 else None
    test_set = _trimmed([*references, *([sources] if sources else [])])
    if not test_set:
        return LinedUp(
            {name: _as_written(x, x.texts, []) for name, x in outputs.items()}, [], None, []
        )
    order = _Order(test_set[0], test_set[-1] if sources else None)
    sets = [order.texts_of(file) for file in test_set[: len(references)]]
    by_row = [list(texts) for texts in zip(*sets, strict=True)]
    if by_row:
        order.is_needed = [any(map(str.strip, texts)) for texts in by_row]
    if order.sources is not None and by_row:
        for rows in rows_by_source(order.sources.texts):
            shared = [text for row in rows for text in by_row[row]]
            for row in rows:
                by_row[row] = shared
    systems = {name: _as_written(x, order.texts_of(x), by_row) for name, x in outputs.items()}

    # A file of references can hold line breaks only as `generate` writes them.
    in_tables = [systems[name] for name, file in outputs.items() if file.table]
    if any("\n" in text for texts in in_tables for text in texts):
        guides = [list(texts) for texts in zip(*in_tables, strict=True)]
        for index, file in enumerate(references):
            if file.table is None:
                sets[index] = unescaped(sets[index], guides, LINE_BREAKS)
    return LinedUp(systems, sets, order.sources.texts if order.sources else None, order.notes)


class _Order:
    """The order of the test set's rows, which other files are put in.

    Attributes:
        is_needed: for each row, whether it will be scored, and so must have an output.
    """

    def __init__(self, first: TextFile, sources: TextFile | None) -> None:
        self.first = first
        self.sources = sources
        self.is_needed = [True] * len(first.texts)
        self.notes: list[str] = []
        self._by_position = [first]

    def texts_of(self, file: TextFile) -> list[str]:
        """Return a file's text for each row."""
        if self.sources is not None and file.table is not None:
            if file.table is self.sources.table:
                return file.texts
            if (theirs := _source_column(file, self.sources)) is not None:
                return self._by_source(file, *_in_shared_context(self.sources, theirs))
        texts, count = file.texts, len(self.first.texts)
        groups = []
        if self.sources is not None and self.sources is not self.first:  # There are references.
            groups = rows_by_source(self.sources.texts)
        if len(texts) >= count and not any(map(str.strip, texts[count:])):
            self._check_same_order(file)
            return texts[:count]
        if groups and len(texts) == len(groups):
            of_row = {row: text for text, rows in zip(texts, groups, strict=True) for row in rows}
            return [of_row[row] for row in range(count)]
        if not any(map(str.strip, self.first.texts[len(texts) :])) and len(texts) < count:
            return texts + [""] * (count - len(texts))
        distinct = f" and {len(groups)} distinct sources" if 0 < len(groups) < count else ""
        raise InputError(
            f"{file.name} has {_size(file)} but {self.first.name} has {_size(self.first)}"
            f"{distinct}: parallel files need one line for each pair"
        )

    def _by_source(self, file: TextFile, sources: TextFile, theirs: TextFile) -> list[str]:
        wanted, given = sources.texts, theirs.texts
        candidates = rows_for(wanted, given)
        is_lost = zip(wanted, candidates, self.is_needed, strict=True)
        if lost := [
            *dict.fromkeys(x for x, rows, needed in is_lost if needed and x.strip() and not rows)
        ]:
            raise InputError(
                f"{file.name}: has no row for {len(lost)} of the sources in {sources.name}, "
                f"such as {textwrap.shorten(lost[0], 80)!r}"
            )
        if extra := len(given) - len({row for rows in candidates for row in rows}):
            self.notes.append(
                f"{file.name}: left out {extra} rows whose sources are not in {sources.name}."
            )
        # Of a source's several rows, each keeps its own text if the table has the references too.
        targets = file.other_column([self.first.column], REFERENCES) if self.first.column else None
        texts, used = [], set()
        for rows, target in zip(candidates, self.first.texts, strict=True):
            free = [row for row in rows if row not in used] or rows
            own = [row for row in free if targets and targets.texts[row].strip() == target.strip()]
            used.update((own or free)[:1])
            texts.append(file.texts[(own or free)[0]] if rows else "")
        return texts

    def _check_same_order(self, file: TextFile) -> None:
        """Refuse two files that will be paired by position, if a column shows other orders."""
        for name in file.table.columns if file.table else []:
            cells = _texts_in(file, name)
            for other in self._by_position:
                if _is_reordered(cells, _texts_in(other, name)):
                    raise SettingError(
                        f"{file.name} and {other.name} have their column {name} in different "
                        "orders: to match their rows, give the sources and their `source_column`"
                    )
            if _is_reordered(cells, self.first.texts):
                raise SettingError(
                    f"{file.name} has the texts of {self.first.name} in its column {name}, in "
                    "another order: to match their rows, both need their sources"
                )
        self._by_position.append(file)


def _is_reordered(first: list[str], second: list[str]) -> bool:
    ours, theirs = ([*filter(None, map(str.strip, texts))] for texts in (first, second))
    return ours != theirs and collections.Counter(ours) == collections.Counter(theirs)


def _trimmed(files: list[TextFile]) -> list[TextFile]:
    """Return the test set's files at one length. Blank lines at the end of one are no mismatch."""
    count = min((len(file.texts) for file in files), default=0)
    if any(text.strip() for file in files for text in file.texts[count:]):
        sizes = " but ".join(f"{file.name} has {_size(file)}" for file in files)
        raise InputError(f"{sizes}: parallel files need one line for each pair")
    return [dataclasses.replace(file, texts=file.texts[:count]) for file in files]


def _source_column(file: TextFile, sources: TextFile) -> TextFile | None:
    """Return a table's sources: the column of the same name, or else one with most of them."""
    assert file.table is not None
    if sources.column and (named := file.other_column([sources.column], SOURCES)):
        return named
    if file.column and holds_conversations(file.table, file.column):
        return file.own_sources()
    wanted = {*map(loose, sources.texts)} - {""}
    shared = {x: len(wanted & {*map(loose, _texts_in(file, x))}) for x in file.table.columns}
    best = max(shared, key=shared.__getitem__)
    if shared[best] > len(wanted) / 2:
        return file.other_column([best], SOURCES)
    return file.own_sources()


def _in_shared_context(*files: TextFile) -> list[TextFile]:
    """Return tables' sources without a system prompt or an input that only some of them have."""
    columns = [(file.table, file.column) for file in files if file.table and file.column]
    kinds = [set(context_columns(*column)) for column in columns]
    shared = set.intersection(*kinds) if len(columns) == len(files) else set()
    if all(own == shared for own in kinds):
        return list(files)
    return [
        dataclasses.replace(x, texts=list(read_prompts(x.table, x.column, shared)))
        if x.table and x.column
        else x
        for x in files
    ]


def _texts_in(file: TextFile, name: str) -> list[str]:
    """Return another column of a file's table, or nothing if it is absent or holds no texts."""
    try:
        column = file.other_column([name])
    except InputError:
        return []
    return column.texts if column else []


def _as_written(file: TextFile, texts: list[str], references: References) -> list[str]:
    """Return outputs as the model wrote them, before `generate` fitted them to the file."""
    if file.table is None:
        return unescaped(texts, references, LINE_BREAKS)
    if not isinstance(file.table, DelimitedTable):
        return texts
    if not (file.column and file.table.is_answer(file.column)):  # Or the table has done this.
        lines = zip(texts, references or [[]] * len(texts), strict=True)
        texts = [text if text in line else unescape_formula(text) for text, line in lines]
    return texts if file.table.has_quoting else unescaped(texts, references, LINE_BREAKS_AND_TABS)


def _size(file: TextFile) -> str:
    return f"{len(file.texts)} {'rows' if file.table else 'lines'}"
