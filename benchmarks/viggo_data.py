"""ViGGO's files and scores."""

import csv
import itertools
import re
from pathlib import Path
from typing import Any

import sacrebleu

_WHOLE_FACTS = ("name", "developer", "release_year", "specifier")
_LISTED_FACTS = ("platforms", "genres", "player_perspective")
# What an output must mention, for a yes-or-no fact and for each age rating.
_MENTIONS = {
    "available_on_steam": "steam",
    "has_linux_release": "linux",
    "has_mac_release": "mac",
    "has_multiplayer": r"multi.?play|single.?play|friends|others|alone|solo|self\b|co-?op",
    "e 10+": r"\b10\b|e10|\bten\b",
    "e": r"everyone|\be\b|all ages",
    "t": r"teen|\bt\b(?<!'t)",
    "m": r"mature|\bm\b(?<!'m)|17",
}


def read_pairs(data: Path, part: str) -> tuple[list[str], list[str]]:
    with (data / "viggo" / f"{part}.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    return [row["mr"] for row in rows], [row["ref"] for row in rows]


def read_references(data: Path, part: str) -> dict[str, list[str]]:
    references: dict[str, list[str]] = {}
    for source, target in zip(*read_pairs(data, part), strict=True):
        references.setdefault(source, []).append(target)
    return references


def reference_sets(references: dict[str, list[str]]) -> list[list[Any]]:
    """As sacreBLEU takes them."""
    return [list(each) for each in itertools.zip_longest(*references.values())]


def scores(outputs: list[str], references: dict[str, list[str]]) -> str:
    bleu = sacrebleu.BLEU(lowercase=True).corpus_score(outputs, reference_sets(references))
    missed, facts = map(sum, zip(*map(count_missed, references, outputs), strict=True))
    return f"BLEU {bleu.score:.1f}, {missed / facts:.1%} of facts missed"


def count_missed(source: str, output: str) -> tuple[int, int]:
    """The facts that the output lacks, and all the facts."""
    facts = [item[:4] if slot in _LISTED_FACTS else item for slot, item in _items(source)]
    return sum(fact not in output.lower() for fact in facts), len(facts)


def count_other_missed(source: str, output: str) -> tuple[int, int]:
    """The same for the facts that `facts_kept` does not count: the yes-or-no ones and the age."""
    slots = re.findall(r"(\w+)\[([^\]]+)\]", source.lower())
    names = [value.partition(" (")[0] if slot == "esrb" else slot for slot, value in slots]
    patterns = [_MENTIONS[name] for name in names if name in _MENTIONS]
    return sum(not re.search(pattern, output.lower()) for pattern in patterns), len(patterns)


def facts_kept(samples: Any) -> list[float]:
    """A reward: their share."""
    counts = map(count_missed, samples.sources, samples.outputs)
    return [1 - missed / max(facts, 1) for missed, facts in counts]


def known_facts(sources: list[str]) -> set[str]:
    """Every name, developer, year, platform, genre and perspective."""
    return {_spelled(item) for x in sources for slot, item in _items(x) if slot != "specifier"}


def count_invented(source: str, output: str, known: set[str]) -> int:
    source, output = _spelled(source), _spelled(output)
    years = {f" {year} " for year in re.findall(r"\b(?:19|20)\d\d\b", output)}
    return sum(fact in output and fact not in source for fact in known | years)


def _spelled(text: str) -> str:
    """With a space on each side of each word, so that only whole words match."""
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "


def _items(source: str) -> list[tuple[str, str]]:
    items = []
    for slot, value in re.findall(r"(\w+)\[(.+?)\]", source.lower().replace("[]", "")):
        if slot in _WHOLE_FACTS:
            items.append((slot, value))
        elif slot in _LISTED_FACTS:
            items += [(slot, item.strip()) for item in value.split(",")]
    return items
