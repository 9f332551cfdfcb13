"""ROUGE (Lin, 2004), in any script."""

import collections
import functools
import unicodedata
from collections.abc import Callable, Iterator

import regex

from tfseqgen.errors import require_choice
from tfseqgen.tokenizers.scripts import UNSPACED

VARIANTS = ("1", "2", "L", "Lsum")
_LONGEST_UNSTEMMED = 3
_WORD = regex.compile(
    rf"{UNSPACED}\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+",
    regex.VERSION1,
)


def rouge(output: str, reference: str, *, variant: str = "L", stem: bool = False) -> float:
    """Return ROUGE's F-measure, from 0 to 1.

    The `variant` counts shared words ("1"), word pairs ("2") or the longest common subsequence
    ("L"). "Lsum" matches each line of the reference with all the lines of the output.

    Case and punctuation are ignored. `stem` applies Porter's stemmer, as most English papers do.

    >>> rouge("The cat sat.", "the cat ran off", variant="1")
    0.5714285714285714
    """
    variant = require_choice("variant", str(variant).capitalize(), VARIANTS)
    ours, theirs = _words(output, stem), _words(reference, stem)
    if variant == "Lsum" and "\n" in output + reference:
        shared = (collections.Counter(ours) & _matched_by_line(output, reference, stem)).total()
        total = len(ours) + len(theirs)
    elif variant in ("L", "Lsum"):
        shared, total = _common_subsequence(ours, theirs), len(ours) + len(theirs)
    else:
        first, second = ngram_counts(ours, int(variant)), ngram_counts(theirs, int(variant))
        shared, total = (first & second).total(), first.total() + second.total()
    return 2 * shared / total if total else 0.0


def ngram_counts(words: list[str], order: int) -> collections.Counter[tuple[str, ...]]:
    return collections.Counter(zip(*(words[start:] for start in range(order)), strict=False))


def _words(text: str, stem: bool) -> list[str]:
    words = _WORD.findall(unicodedata.normalize("NFC", text.lower()))
    if not stem:
        return words
    return [_stemmer()(word) if len(word) > _LONGEST_UNSTEMMED else word for word in words]


@functools.cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # Here, since it is slow to import.

    return functools.lru_cache(2**16)(PorterStemmer().stem)


def _matched_by_line(output: str, reference: str, stem: bool) -> collections.Counter[str]:
    """Count the reference's words in a longest common subsequence with any line of the output."""
    output_lines = [_words(line, stem) for line in output.split("\n")]
    matched: collections.Counter[str] = collections.Counter()
    for words in (_words(line, stem) for line in reference.split("\n")):
        places = {place for line in output_lines for place in _matched_places(words, line)}
        matched.update(words[place] for place in places)
    return matched


def _matched_places(first: list[str], second: list[str]) -> Iterator[int]:
    """Yield the places in `first` of a longest common subsequence: the one rouge-score takes."""
    rows, i, j = _table(first, second), len(first), len(second)
    while i and j:
        if first[i - 1] == second[j - 1]:
            i, j = i - 1, j - 1
            yield i
        elif _length(rows[j - 1], i) > _length(rows[j], i - 1):
            j -= 1
        else:
            i -= 1


def _common_subsequence(first: list[str], second: list[str]) -> int:
    return _length(_table(first, second)[-1], len(first))


def _table(first: list[str], second: list[str]) -> list[int]:
    """Return the table of common subsequences' lengths, each row in the bits of one integer."""
    places: dict[str, int] = collections.defaultdict(int)
    for position, word in enumerate(first):
        places[word] |= 1 << position
    rows = [everything := (1 << len(first)) - 1]
    for word in second:
        matches = rows[-1] & places[word]
        rows.append(((rows[-1] + matches) | (rows[-1] - matches)) & everything)
    return rows


def _length(row: int, column: int) -> int:
    """Read one entry from a row of `_table`, in which each bit that is 0 is a step up."""
    return column - (row & ((1 << column) - 1)).bit_count()
