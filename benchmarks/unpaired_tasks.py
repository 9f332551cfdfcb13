"""The three tasks without pairs: their corpora, and the scores of systems' outputs."""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable
from typing import Any, NamedTuple

import harness
import sacrebleu

from tfseqgen.text import read_lines

Outputs = dict[str, list[str]]  # By the domain that they are written in.
PUBLISHED = ["DualRL", "LEWIS_Reid", "DIRR_Liu"]


class Task(NamedTuple):
    corpora: tuple[list[str], list[str]]
    sources: Outputs
    controls: dict[str, Outputs]
    score: Callable[[dict[str, Outputs]], dict[str, Any]]

    def outputs(self, write: Callable) -> Outputs:
        return {to: write(texts, to=to) for to, texts in self.sources.items()}

    def report(self, systems: dict[str, Outputs]) -> None:
        for name, scores in self.score({**systems, **self.controls}).items():
            print(f"{name}: {', '.join(f'{x} {y:.2f}' for x, y in scores.items())}")


def style(arguments: argparse.Namespace, is_test: bool) -> Task:
    """Only the test set has references, so in validation BLEU is against the source."""
    harness.require_peers(arguments.peers)
    folder, part = arguments.data / "yelp", "test" if is_test else "dev"

    def both(pattern: str) -> Outputs:
        moods = {"b": "neg", "a": "pos"}
        return {to: read_lines(folder / pattern.format(x))[:500] for to, x in moods.items()}

    corpora = read_lines(folder / "train.neg"), read_lines(folder / "train.pos")
    sources = both(part + ".{}")
    references = [both(f"test.{{}}.ref{n}") for n in range(4)] if is_test else [sources]
    published = PUBLISHED if is_test and arguments.published else []

    def score(systems: dict[str, Outputs]) -> dict[str, Any]:
        scores = _ask(
            arguments, "style_judge.py", corpora=corpora, sources=sources, systems=systems
        )
        for name, outputs in systems.items():
            written, read = (each["a"] + each["b"] for each in (outputs, sources))
            scores[name]["BLEU"] = _bleu(written, *(each["a"] + each["b"] for each in references))
            scores[name]["mean"] = statistics.geometric_mean(scores[name].values())
            scores[name]["% of the sources' words"] = 100 * _words(written) / _words(read)
            scores[name]["% with a repeat"] = 100 * statistics.mean(map(_has_repeat, written))
        return scores

    controls = {name: both(f"published/{name}.{{}}") for name in published}
    return Task(corpora, sources, {"copying": sources, **controls}, score)


def translate(arguments: argparse.Namespace, is_test: bool) -> Task:
    folder, part = arguments.data / "multi30k", "test" if is_test else "valid"
    first, second = (read_lines(folder / f"train.{x}") for x in (arguments.language, "en"))
    foreign, english = (read_lines(folder / f"{part}.{x}") for x in (arguments.language, "en"))
    sources, half = {"b": foreign, "a": english}, len(first) // 2

    def score(systems: dict[str, Outputs]) -> dict[str, Any]:
        return {
            name: {"into English": _bleu(x["b"], english), "from English": _bleu(x["a"], foreign)}
            for name, x in systems.items()
        }

    return Task((first[:half], second[half:]), sources, {"copying": sources}, score)


def summarize(arguments: argparse.Namespace, is_test: bool) -> Task:
    """For validation, every fifth article of the first half is held out with its headline."""
    harness.require_peers(arguments.peers)
    articles, headlines, more, sources, references = (
        read_lines(arguments.data / "summarization" / name)
        for name in ("train.src", "train.tgt", "unpaired.src", "test.src", "test.tgt")
    )
    half = len(articles) // 2
    if not is_test:
        sources, references = articles[:half:5], headlines[:half:5]
    documents = [x for row, x in enumerate(articles[:half]) if is_test or row % 5] + more

    def score(systems: dict[str, Outputs]) -> dict[str, Any]:
        job = {"references": references, "systems": systems}
        return _ask(arguments, "stemmed_rouge.py", **job)

    controls = {"the first 8 words": {"b": [" ".join(x.split()[:8]) for x in sources]}}
    return Task((documents, headlines[half:]), {"b": sources}, controls, score)


def formality(arguments: argparse.Namespace, is_test: bool) -> Task:
    """Casual dialogue against parliamentary debates. There are no references: read the outputs."""

    def short(path: str) -> list[str]:
        texts = dict.fromkeys(read_lines(arguments.data / path))
        return [text for text in texts if 6 <= len(text.split()) <= 16]

    casual, formal = short("dialog/train.src"), short("hansards/train.en.gz")
    part = slice(0, 100) if is_test else slice(100, 200)
    sources = {"b": casual[::100][part], "a": formal[::100][part]}
    kept = [[x for row, x in enumerate(texts) if row % 100] for texts in (casual, formal)]

    def score(systems: dict[str, Outputs]) -> dict[str, Any]:
        read = sources["a"] + sources["b"]
        return {
            x: {"BLEU on the sources": _bleu(y["a"] + y["b"], read)} for x, y in systems.items()
        }

    return Task((kept[0], kept[1]), sources, {}, score)


TASKS = {task.__name__: task for task in (style, formality, translate, summarize)}


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = harness.parser(description, peers=True)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--language", default="fr", help="to translate to and from English")
    parser.add_argument("--published", action="store_true", help="also score others' Yelp outputs")
    return parser


def _words(texts: list[str]) -> int:
    return sum(len(text.split()) for text in texts)


def _has_repeat(text: str) -> bool:
    """Whether a word follows itself, or a pair of words comes twice."""
    pairs = list(itertools.pairwise(text.split()))
    return len(set(pairs)) < len(pairs) or any(first == second for first, second in pairs)


def _bleu(outputs: list[str], *references: list[str]) -> float:
    bleu = sacrebleu.BLEU(tokenize="none", lowercase=True, force=True)
    return bleu.corpus_score(outputs, references).score


def _ask(arguments: argparse.Namespace, script: str, **job: Any) -> Any:
    path = arguments.work / "job.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(job), encoding="utf-8")
    return harness.peer(arguments.peers, script, path)
