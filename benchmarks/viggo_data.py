"""ViGGO's files, and its two scores."""

import csv
import re
from pathlib import Path

import sacrebleu

_WHOLE_FACTS = ("name", "developer", "release_year", "specifier")
_LISTED_FACTS = ("platforms", "genres", "player_perspective")


def read_pairs(data: Path, part: str) -> tuple[list[str], list[str]]:
    with (data / "viggo" / f"{part}.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [row["mr"] for row in rows], [row["ref"] for row in rows]


def read_references(data: Path, part: str) -> dict[str, list[str]]:
    references: dict[str, list[str]] = {}
    for source, target in zip(*read_pairs(data, part), strict=True):
        references.setdefault(source, []).append(target)
    return references


def scores(outputs: list[str], references: dict[str, list[str]]) -> str:
    most = max(map(len, references.values()))
    padded = [[*each, *[None] * (most - len(each))] for each in references.values()]
    bleu = sacrebleu.BLEU(lowercase=True).corpus_score(outputs, list(zip(*padded, strict=True)))
    missed = [
        fact not in output.lower()
        for source, output in zip(references, outputs, strict=True)
        for fact in _facts(source)
    ]
    return f"BLEU {bleu.score:.1f}, {sum(missed) / len(missed):.1%} of facts missed"


def _facts(source: str) -> list[str]:
    facts = []
    for slot, value in re.findall(r"(\w+)\[(.+?)\]", source.lower().replace("[]", "")):
        if slot in _WHOLE_FACTS:
            facts.append(value)
        elif slot in _LISTED_FACTS:
            facts += [item.strip()[:4] for item in value.split(",")]
    return facts
