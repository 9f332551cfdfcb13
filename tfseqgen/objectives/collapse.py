"""The signs that a model's outputs have collapsed."""

import collections
import operator
from collections.abc import Sequence
from typing import NamedTuple

from tfseqgen.generation.generator import Generator

_FEWEST_INPUTS = 8  # Fewer may rightly all have one output.


class Symptom(NamedTuple):
    """The share of some outputs that have a fault, and the words for that."""

    share: float
    description: str


def symptoms_of(
    model: Generator, prompts: Sequence[str], outputs: Sequence[str]
) -> dict[str, Symptom]:
    """Return how far outputs are "nothing", "one_output", or a "copy" of their prompts."""
    counts, total = collections.Counter(outputs), len(outputs)
    empty = counts.pop("", 0)
    symptoms = {"nothing": Symptom(empty / total, f"{empty} of {total} samples are empty")}
    if counts and (len(set(prompts)) >= _FEWEST_INPUTS or not any(prompts)):
        text, count = counts.most_common(1)[0]
        description = f"{count} of {total} samples are {text!r:.60}"
        symptoms["one_output"] = Symptom(count / total, description)
    if any(prompts):
        words = model.target_tokenizer.tokenize
        copies = sum(map(operator.eq, words(prompts), words(outputs)))
        symptoms["copy"] = Symptom(copies / total, f"{copies} of {total} samples copy their input")
    return symptoms
