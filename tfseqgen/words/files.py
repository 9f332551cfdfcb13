"""The files of the word benchmarks."""

import csv
import math
import re
from typing import NamedTuple

from tfseqgen.data.encodings import Encoding
from tfseqgen.data.reading import open_bytes, read_lines
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_MOST_TITLE_LINES = 3
_COLUMN_NAME = re.compile(r"(?!(nan?|inf(inity)?|null|none)$)[^\W\d][\w ()-]*", re.IGNORECASE)


class Substitution(NamedTuple):
    """A word in its sentence, the words that might replace it, and how many people chose each."""

    sentence: str
    position: int
    candidates: list[str]
    gold: dict[str, int]


class WordPair(NamedTuple):
    """Two words, and people's rating of the pair or whether the first entails the second."""

    first: str
    second: str
    value: float


def read_substitutions(
    sentences: PathLike, gold: PathLike, candidates: PathLike, *, encoding: Encoding = None
) -> list[Substitution]:
    """Read SemEval-2007 task 10, in the files of Melamud et al. (2015).

    An item has a `sentence`, a word's `position` in it, `candidates`, and `gold` counts by word.
    As is usual, substitutes of several words are left out, and then items that have no gold one.
    """
    pools = {
        lemma.lower(): _single_words(words.split(";"))
        for _, (lemma, words) in _fields(
            candidates, r"(\S+?)\s*::(.*)", "lemma.pos::word;word", encoding
        )
    }
    answers = {}
    for number, (name, entries) in _fields(
        gold, r"\S+\s+(\d+)\s*::(.*)", "lemma.pos id :: word 1;", encoding
    ):
        pairs = [entry.strip().rpartition(" ") for entry in entries.split(";") if entry.strip()]
        if not all(count.isdecimal() for _, _, count in pairs):
            raise InputError(f"{gold}, line {number}: each substitute needs its count after it")
        answers[name] = {x.strip(): int(count) for x, _, count in pairs if _single_words([x])}
    items = []
    shape = r"([^\s.]+\.\w)\S*\s+(\d+)\s+(\d{1,9})\s+(.+)"
    for number, fields in _fields(
        sentences, shape, "lemma.pos, id, position and sentence", encoding
    ):
        lemma, name, position, sentence = fields
        if lemma.lower() not in pools:
            raise InputError(f"{sentences}, line {number}: {candidates} has no {lemma}")
        if int(position) >= len(sentence.split()):
            raise InputError(f"{sentences}, line {number}: position {position} is past the end")
        if answers.get(name):
            items.append(Substitution(sentence, int(position), pools[lemma.lower()], answers[name]))
    if not items:
        raise InputError(f"{gold}: has no substitute for any sentence of {sentences}")
    return items


def read_word_pairs(path: PathLike, *, encoding: Encoding = None) -> list[WordPair]:
    """Read lines of `word word value`, where a value is a number, True or False.

    Tabs, semicolons, spaces or commas may part them. A title, a header and further columns are
    passed over.
    """
    pairs: list[WordPair] = []
    numbered = enumerate(read_lines(path, encoding=encoding), 1)
    lines = [(n, x) for n, x in numbered if x.strip("\t;, \xa0")]
    for place, (number, line) in enumerate(lines):
        cells = _cells(line)
        if pair := _word_pair(cells):
            pairs.append(pair)
        elif pairs or place >= min(_MOST_TITLE_LINES, len(lines) - 1) or _is_data(cells, line):
            raise InputError(f"{path}, line {number}: expected two words and a value: {line!r:.60}")
    if not pairs:
        raise InputError(f"{path}: every line is blank")
    return pairs


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;" if mark in line), None)
    if separator is None and line.count(",") < 2:
        return line.split(None, 2)
    line = re.sub(r"^([^,]*,[^,]*,)(\d+),(\d+)$", r"\1\2.\3", line)  # A bare decimal comma.
    cells = next(
        csv.reader([line.lstrip("\t;, ")], delimiter=separator or ",", skipinitialspace=True)
    )
    return [cell.strip() for cell in cells[:3]]


def _word_pair(cells: list[str]) -> WordPair | None:
    try:
        first, second, text = cells
        value = float(_TRUTHS.get(text.strip().lower(), text.replace(",", ".")))
    except ValueError:
        return None
    return WordPair(first, second, value) if first and second and math.isfinite(value) else None


def _is_data(cells: list[str], line: str) -> bool:
    """Whether a line that opens a table is a pair with a faulty value, and no header."""
    is_row = len(cells) == 3 and all(cells[:2]) and bool(re.search("[\t;]|,.*,", line))
    return is_row and not _COLUMN_NAME.fullmatch(cells[2])


def _fields(
    path: PathLike, pattern: str, shape: str, encoding: Encoding
) -> list[tuple[int, tuple[str, ...]]]:
    with open_bytes(path, encoding) as stream:
        # The published test set has bytes that are not UTF-8.
        lines = stream.read().decode("utf-8-sig", errors="replace").split("\n")
    rows = []
    for number, line in enumerate(lines, 1):
        if match := re.fullmatch(pattern, line.strip()):
            rows.append((number, match.groups()))
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected {shape}, not {line!r:.60}")
    return rows


def _single_words(words: list[str]) -> list[str]:
    stripped = dict.fromkeys(word.strip() for word in words)
    return [word for word in stripped if len(word.split()) == 1 and "-" not in word]
