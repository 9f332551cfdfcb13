"""An RE2 pattern for a grapheme cluster: a character with the marks that combine with it."""

import functools
import itertools

import numpy as np
import regex
import tokenizers

from tfseqgen.pretrained.patterns import as_ranges

# The other planes hold only ideographs and private characters, which join nothing.
_CODES = (range(0xD800), range(0xE000, 0x20000), range(0xE0000, 0xE1000))


@functools.cache
def grapheme_pattern() -> str:
    """Return the pattern of an extended grapheme cluster, by Unicode's annex 29."""
    characters = "".join(map(chr, itertools.chain(*_CODES)))

    def ranges(members: str) -> str:
        return as_ranges(regex.findall(f"[{members}]+", characters))

    def having(unicode_property: str) -> str:
        return "[" + ranges(rf"\p{{{unicode_property}}}") + "]"

    lead, vowel, tail, open_syllable, closed_syllable, flag, extend = (
        having(f"GCB={kind}") for kind in ("L", "V", "T", "LV", "LVT", "RI", "Extend")
    )
    consonant, linker, between = (having(f"InCB={x}") for x in ("Consonant", "Linker", "Extend"))
    picture, control = having("Extended_Pictographic"), ranges(r"\p{GCB=Control}\r\n")
    cores = [
        f"{lead}*(?:{vowel}+|{open_syllable}{vowel}*|{closed_syllable}){tail}*|{lead}+|{tail}+",
        flag + flag,
        rf"{picture}(?:{extend}*\x{{200d}}{picture})*",
        f"{consonant}(?:{between}*{linker}(?:{between}|{linker})*{consonant})+",
        f"[^{control}]",
    ]
    prefix, mark = _joining_classes(characters)
    return rf"\r\n|[{control}]|{prefix}*(?:{'|'.join(cores)}){mark}*"


def _joining_classes(characters: str) -> tuple[str, str]:
    """Return the classes that join the next character, and the one before.

    They grow with each version of Unicode, so they are asked of the library. Its normaliser
    replaces a short cluster whole if the cluster starts with a key, here "a".
    """
    normalize = tokenizers.normalizers.Precompiled(_map_of_a_to_b()).normalize_str
    characters = characters.replace("\n", "")

    def where(probe: str, answer: str) -> str:
        answers = normalize("\n".join(map(probe.format, characters))).split("\n")
        chosen = (x for x, y in zip(characters, answers, strict=True) if y == answer.format(x))
        runs = itertools.groupby(enumerate(chosen), lambda pair: ord(pair[1]) - pair[0])
        return "[" + as_ranges("".join(x for _, x in run) for _, run in runs) + "]"

    return where("{}a\u0301", "{}b\u0301"), where("a{}", "b")


def _map_of_a_to_b() -> bytes:
    """Return a character map in SentencePiece's format, which `character_map.py` describes."""
    units, key = np.zeros(512, "<u4"), ord("a")
    units[key] = key | 1 << 8 | 256 << 10  # It ends a key, and its children are in the empty half.
    return units.nbytes.to_bytes(4, "little") + units.tobytes() + b"b\0"
