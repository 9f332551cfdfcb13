import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfseqgen import storage
from tfseqgen.data.encodings import Encoding
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.reading import read_lines
from tfseqgen.data.tables.formulas import escape_formula, unescape_formula
from tfseqgen.errors import InputError
from tfseqgen.migrations.word_lists import upgraded_cell
from tfseqgen.tokenizers.word_tokenizer import JOINER

_WORDS_AT_ONCE = 512
_MOST_TITLE_LINES = 3


class Translation(NamedTuple):
    """An entry of a bilingual word list, with the probability of each word given the other."""

    source: str
    target: str
    target_given_source: float
    source_given_target: float


def best_translations(
    source: tuple[Sequence[str], Any], target: tuple[Sequence[str], Any]
) -> list[Translation]:
    """Find, for each source word, the target word with the best product of both probabilities.

    A side is its vocabulary, and those words' `vectors`, `biases` and `log_normalizers`.
    """
    sources, u, u_biases, u_sums = _ordinary_words(*source)
    targets, v, v_biases, v_sums = _ordinary_words(*target)
    blocks = np.split(u, range(_WORDS_AT_ONCE, len(u), _WORDS_AT_ONCE))
    best = np.concatenate([np.argmax(2 * x @ v.T + (v_biases - v_sums), axis=1) for x in blocks])
    scores = np.sum(u * v[best], axis=1)
    ahead, back = np.exp([scores + v_biases[best] - u_sums, scores + u_biases - v_sums[best]])
    entries: dict[str, Translation] = {}
    for word, place, *probabilities in zip(sources, best, ahead, back, strict=True):
        entries.setdefault(word, Translation(word, targets[place], *map(float, probabilities)))
    return list(entries.values())


def write_word_list(translations: Iterable[Translation], path: storage.PathLike) -> None:
    """Write translations as TSV with a header.

    An apostrophe keeps a spreadsheet from reading a word as a formula.
    """
    storage.check_writable(path)
    with storage.atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(Translation._fields)
        for source, target, *probabilities in translations:
            words = [escape_formula(source), escape_formula(target)]
            writer.writerow([*words, *(f"{probability:.4f}" for probability in probabilities)])


def read_word_list(path: storage.PathLike, *, encoding: Encoding = None) -> list[tuple[str, str]]:
    """Read pairs of a word and its translation: the first two cells of each line.

    Tabs, semicolons, commas, dashes or spaces may part them.

    Titles are passed over. A header with `source` and `target` says which cells to take instead.
    """
    numbered = enumerate(read_lines(path, encoding=encoding), 1)
    lines = [(n, x) for n, x in numbered if x.strip("\t;,| \xa0")]
    lines = [(number, re.sub(" +(-+>?|[–—→]) +", "\t", line)) for number, line in lines]
    separator = _find_separator([line for _, line in lines])
    pairs: list[tuple[str, str]] = []
    columns = [0, 1]
    for place, (number, line) in enumerate(lines):
        cells = next(csv.reader([line], delimiter=separator)) if separator else line.split()
        cells = [unescape_formula(upgraded_cell(cell.strip())) for cell in cells]
        names = [cell.lower() for cell in cells]
        if place <= _MOST_TITLE_LINES and {"source", "target"} <= set(names):
            pairs, columns = [], [names.index("source"), names.index("target")]
            continue
        if place == 0 and not names[0] and len(names) > 2 and _counts_rows(lines[1:], separator):
            columns = [1, 2]  # As pandas saves a frame, with its index.
            continue
        words = [cells[column] for column in columns if column < len(cells)]
        if len(words) == 2 and all(words) and (separator or len(cells) == 2):
            pairs.append((words[0], words[1]))
        elif pairs or place >= _MOST_TITLE_LINES:
            raise InputError(
                f"{path}, line {number}: expected a word and its translation: {line!r:.60}"
            )
    if not pairs:
        raise InputError(f"{path}: has no line with a word and its translation")
    return pairs


def _counts_rows(lines: list[tuple[int, str]], separator: str | None) -> bool:
    return all(line.split(separator)[0].strip('"').isdigit() for _, line in lines)


def _find_separator(lines: list[str]) -> str | None:
    """Return the first of the usual separators that most lines hold."""
    for separator in "\t;,|=":
        if 2 * sum(separator in line for line in lines) > len(lines):
            return separator
    return None


def _ordinary_words(vocabulary: Sequence[str], words: Any) -> tuple[Any, ...]:
    first = UNKNOWN_ID + 1
    spellings = [word.replace(JOINER, "") for word in vocabulary[first:]]
    columns = words.vectors, words.biases, words.log_normalizers
    return spellings, *(np.asarray(column)[first:] for column in columns)
