import csv
from collections.abc import Iterable
from typing import NamedTuple

from tfseqgen import storage

_FORMULA_STARTS = ("=", "+", "-", "@")


class Translation(NamedTuple):
    """An entry of a bilingual word list, with the probability of each word given the other."""

    source: str
    target: str
    target_given_source: float
    source_given_target: float


def write_word_list(translations: Iterable[Translation], path: storage.PathLike) -> None:
    """As TSV with a header. An apostrophe keeps a spreadsheet from reading a word as a formula."""
    storage.check_writable(path)
    with storage.atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(Translation._fields)
        for source, target, *probabilities in translations:
            words = ["'" * word.startswith(_FORMULA_STARTS) + word for word in (source, target)]
            writer.writerow([*words, *(f"{each:.4f}" for each in probabilities)])
