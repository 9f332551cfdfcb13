"""fast_align's pairs, and links in the Pharaoh and NAACL formats."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfseqgen.alignment.links import SPACES, Link
from tfseqgen.data.encodings import Encoding, using_encoding
from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import each_line, read_lines
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

_SEPARATOR = "|||"
_SEPARATOR_ALONE = re.compile(r"(?<![^ \t])\|\|\|(?![^ \t])")
_MOST_SENTENCES = 1_000_000
_PHARAOH = re.compile(r"(\d{1,9})([-?p])(\d{1,9})(?::[\d.]+)?", re.IGNORECASE)
_NAACL = re.compile(r"(\d{1,9}) (\d{1,9}) (\d{1,9})(?: ([SP]))?(?: [\d.]+)?", re.IGNORECASE)


class GoldLinks(NamedTuple):
    """People's links for one pair, counted from 0. A sure link is also a possible one."""

    sure: set[Link]
    possible: set[Link]


class _Entry(NamedTuple):
    line: int
    sentence: int
    i: int
    j: int
    is_sure: bool


def read_pairs(path: PathLike, *, encoding: Encoding = None) -> tuple[list[str], list[str]]:
    """Read sources and targets, from lines of `source ||| target`, or with a tab between the two.

    A blank line is an empty pair.

    Spaces and tabs part words. A no-break, thin or ideographic space does not.
    """
    with using_encoding(encoding):
        sides = list(_sides(path))
    return sides[::2], sides[1::2]


def stream_pairs(path: PathLike, *, encoding: Encoding = None) -> tuple[Lines, Lines]:
    """Read a file of any size as `read_pairs` does, without holding it in memory."""
    with using_encoding(encoding):
        sides = Lines(_sides(path))
    return sides[::2], sides[1::2]


def _sides(path: PathLike) -> Iterator[str]:
    has_tabs = False  # Once a tab has parted a line, a ||| inside a word is only text.
    for number, line in enumerate(each_line(path), 1):
        if not line.strip():
            yield from ("", "")
            continue
        by_bars, by_tabs = line.split(_SEPARATOR), line.split("\t")
        if len(by_bars) != 2 or has_tabs:
            by_bars = _SEPARATOR_ALONE.split(line)
        has_tabs |= len(by_bars) == 1
        sides = by_tabs if len(by_bars) == 1 else by_bars
        if len(sides) != 2:
            tabs = f" (it has {len(by_tabs) - 1})" if len(by_tabs) > 2 else ""
            raise InputError(
                f"{path}, line {number}: has {line.count(_SEPARATOR) or 'no'} {_SEPARATOR}, and "
                f"needs exactly one, or else one tab{tabs}; or give each language a file of its own"
            )
        yield from (side.strip(SPACES) for side in sides)


def read_links(path: PathLike, *, encoding: Encoding = None) -> list[set[Link]]:
    """Read any aligner's Pharaoh output: a line of `i-j` for each pair, counted from 0."""
    lines = read_lines(path, encoding=encoding)
    return [pair.possible for pair in _pharaoh(lines, str(path), first=0)]


def read_gold(
    path: PathLike, *, first: int | None = None, encoding: Encoding = None
) -> list[GoldLinks]:
    """Read gold links for each pair, from either format.

    - NAACL has a link on each line: `sentence i j`, then S or P. It counts from 1, and 0 is NULL.
      With `first=0` its words count from 0, and its sentences too if there is a sentence 0.
    - Pharaoh has a pair on each line: `i-j` is sure, and `i?j` or `ipj` possible. `first` is the
      number of a sentence's first word. It is 0 unless given, and must be given if no link has a 0.
    """
    lines = read_lines(path, encoding=encoding)
    opening = next((line.split()[0] for line in lines if line.strip()), "")
    if not opening:
        raise InputError(f"{path}: every line is blank")
    if re.fullmatch(r"[\d,;SPsp]+", opening) and not _PHARAOH.fullmatch(opening):
        return _naacl(lines, str(path), first)
    while not lines[-1].strip():  # These would score the next pairs as having no links.
        lines.pop()
    gold = _pharaoh(lines, str(path), first or 0)
    if first is None and not any(0 in link for pair in gold for link in pair.possible):
        raise InputError(
            f"{path}: no link has a 0, so it may count words from 1; "
            "say which with --gold-first 0 or 1 (first= in Python)"
        )
    return gold


def _pharaoh(lines: list[str], name: str, first: int) -> list[GoldLinks]:
    gold = [GoldLinks(set(), set()) for _ in lines]
    for number, (line, links) in enumerate(zip(lines, gold, strict=True), 1):
        for text in line.split():
            if not (match := _PHARAOH.fullmatch(text)):
                raise InputError(f"{name}, line {number}: {text!r:.40} is not a link such as 0-1")
            link = int(match[1]) - first, int(match[3]) - first
            if min(link) < 0:
                raise InputError(f"{name}, line {number}: {text} does not count from {first}")
            _add(links, link, is_sure=match[2] == "-")
    return gold


def _naacl(lines: list[str], name: str, first: int | None) -> list[GoldLinks]:
    entries = list(_naacl_entries(lines, name))
    first_word = 1 if first is None else first
    first_sentence = 0 if first == 0 and any(x.sentence == 0 for x in entries) else 1
    gold: list[GoldLinks] = []
    for number, sentence, i, j, is_sure in entries:
        if not first_sentence <= sentence <= _MOST_SENTENCES:
            limits = f"from 1 to {_MOST_SENTENCES:,}, or from 0 with --gold-first 0"
            raise InputError(f"{name}, line {number}: sentences count {limits}, not {sentence}")
        row = sentence - first_sentence
        gold += [GoldLinks(set(), set()) for _ in range(row + 1 - len(gold))]
        if min(i, j) >= first_word:
            _add(gold[row], (i - first_word, j - first_word), is_sure=is_sure)
    if first is None and (zeros := [x.line for x in entries if x.i == x.j == 0]):
        raise InputError(
            f"{name}, line {zeros[0]}: 0 0 links NULL to NULL, so the file may count words from 0; "
            "say which with --gold-first 0 or 1 (first= in Python)"
        )
    return gold


def _naacl_entries(lines: list[str], name: str) -> Iterator[_Entry]:
    for number, line in enumerate(lines, 1):
        if not (fields := re.sub("[,;]", " ", line).split()):
            continue
        if not (match := _NAACL.fullmatch(" ".join(fields))):
            raise InputError(f"{name}, line {number}: {line!r:.40} is not a link such as 1 2 3 S")
        sentence, i, j = map(int, match.groups()[:3])
        yield _Entry(number, sentence, i, j, is_sure=match[4] not in ("P", "p"))


def _add(links: GoldLinks, link: Link, *, is_sure: bool) -> None:
    links.possible.add(link)
    if is_sure:
        links.sure.add(link)
