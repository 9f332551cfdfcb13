"""A paragraph as sentences, and back.

A CTranslate2 export holds a copy of this file, so it imports nothing of the library.
"""

from collections.abc import Sequence
from typing import NamedTuple

import regex

# A SavedModel splits by these patterns too, so they mean the same to TensorFlow's RE2.
ABBREVIATIONS = "|".join(
    [
        r"(?:\p{L}{1,2}\.)+\p{L}",  # U.S, e.g, Ph.D
        "[B-DF-HJ-NP-TV-XZ][b-df-hj-np-tv-xz]{1,3}",  # Most titles have no vowel: Mr, Dr, St.
        "Prof|Rev|Gen|Col|Capt|Sen|Gov|Mme|Mlle|Sra|Srta|Sig|Dott|Fig",
        "vs|cf|ca|approx|bzw|vgl|ggf|inkl|г|ул|им|см|проф",
        r"(?i:am|im|vom|zum|de[mnrs]) \d{1,2}",  # A German ordinal.
    ]
)
OPENERS = r"""(\["'«“"""
CLOSERS = r"""["'”’»)\]」』）]*"""
WIDE_MARKS = "。！？"
LIST_MARKER = r"\d{1,2}[.)]|[-–•*]"

FINAL_MARK = r"[\p{STerm}…]"
_ABBREVIATION = regex.compile(rf"(?:^|[\s{OPENERS}])(?:\p{{Lu}}|{ABBREVIATIONS})$")
_BREAK = regex.compile(
    rf"(?<!{FINAL_MARK})(?P<marks>{FINAL_MARK}++){CLOSERS}(?:\s»)?(?P<gap>\s*+)"
    r"|(?<!\s)(?P<gap>[^\S\r\n]*+[\r\n]\s*+)"
)
_LIST_MARKER = regex.compile(rf"(?:(?:{LIST_MARKER}) +(?=\S))?")
_LONGEST_ABBREVIATION = 16


class Paragraph(NamedTuple):
    """A text as its sentences and the gaps around them.

    `gaps` holds the spaces or list marker before each sentence, and then after the last.
    """

    sentences: list[str]
    gaps: list[str]


def split_sentences(text: str) -> Paragraph:
    """Split a text at line breaks, and at each sentence's last mark unless an abbreviation has it.

    >>> split_sentences("Dr. Lee paid $3.50. Why?  I asked.")
    Paragraph(sentences=['Dr. Lee paid $3.50.', 'Why?', 'I asked.'], gaps=['', ' ', '  ', ''])
    """
    body = text.rstrip()
    if not body:
        return Paragraph([text], ["", ""])
    start = _LIST_MARKER.match(body, len(body) - len(body.lstrip())).end()
    sentences, gaps = [], [body[:start]]
    has_capitals = body != body.lower()
    for boundary in _BREAK.finditer(body):
        is_inside = start <= boundary.start() and boundary.end() < len(body)
        if is_inside and _ends_sentence(boundary, start, has_capitals):
            sentences.append(body[start : boundary.start("gap")])
            start = _LIST_MARKER.match(body, boundary.end()).end()
            gaps.append(body[boundary.start("gap") : start])
    return Paragraph([*sentences, body[start:]], [*gaps, text[len(body) :]])


def split_input(text: str) -> Paragraph:
    """Split a model's input. The answer to a single sentence keeps no spaces from around it."""
    sentences, gaps = split_sentences(text)
    return Paragraph(sentences, gaps if len(sentences) > 1 else [gap.lstrip() for gap in gaps])


def join_sentences(sentences: Sequence[str], gaps: Sequence[str]) -> str:
    """Join sentences with their source's gaps, adding or dropping a space as their script needs."""
    parts = [gaps[0], sentences[0]]
    for before, gap, sentence in zip(sentences, gaps[1:], sentences[1:], strict=False):
        parts += [gap_between(before, gap, sentence), sentence]
    return "".join([*parts, gaps[-1]])


def gap_between(before: str, gap: str, after: str) -> str:
    """Return what goes between two sentences, whose sources had this gap between them."""
    if gap not in ("", " "):
        return gap
    is_wide = regex.search(f"[{WIDE_MARKS}]{CLOSERS}$", before)
    return "" if is_wide or not (before and after) else " "


def _ends_sentence(boundary: regex.Match, start: int, has_capitals: bool) -> bool:
    text, marks, gap = boundary.string, boundary["marks"], boundary["gap"]
    if "\n" in gap or "\r" in gap or marks[-1] in WIDE_MARKS:
        return True
    if not gap or (has_capitals and text[boundary.end()].islower()):
        return False
    before = text[max(start, boundary.start() - _LONGEST_ABBREVIATION) : boundary.start()]
    return marks != "." or before.endswith(" I") or not _ABBREVIATION.search(before)
