"""A teacher as a judge, with a question in plain words."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.samples import Samples
from tfseqgen.teaching.opening import open_teacher


class Ask:
    """The chance that a teacher answers yes to a question about an output, from 0 to 1.

    An output about which it says neither yes nor no gets no score.

    Args:
        teacher: a model's name, an export's folder, or a chat server's URL.
        question: such as "Is the reply polite?". The teacher is shown the input and the output.
        model: a server's name for the model.
    """

    def __init__(self, teacher: Any, question: str, *, model: str | None = None) -> None:
        if not question.strip():
            raise InputError("a judge needs a question, such as: Is the reply polite?")
        self._teacher, self._question = open_teacher(teacher, model), question.strip()
        self._has_announced = False
        self.__name__ = f"{type(self).__name__.lower()}:{self._question}"

    def __call__(self, samples: Samples) -> np.ma.MaskedArray:
        prompts = [
            f"{opening}Output: {output}\n\n{self._question} Answer yes or no."
            for opening, output in zip(_openings(samples), samples.outputs, strict=True)
        ]
        return self._chances(prompts, "yes", "no")

    def compare(
        self, sources: Sequence[str] | None, first: Sequence[str], second: Sequence[str]
    ) -> np.ma.MaskedArray:
        """Return the chance that each of the `first` outputs is chosen over that of the `second`.

        It asks in both orders, since a judge favours one place whatever stands there.
        """
        openings = _openings(
            Samples(outputs=list(first), sources=list(sources) if sources else None)
        )

        def prompts(a: Sequence[str], b: Sequence[str]) -> list[str]:
            return [
                f"{opening}Output A: {x}\n\nOutput B: {y}\n\n{self._question} Answer A or B."
                for opening, x, y in zip(openings, a, b, strict=True)
            ]

        chances = self._chances(prompts(first, second) + prompts(second, first), "A", "B")
        return (chances[: len(first)] + 1 - chances[len(first) :]) / 2

    def _chances(self, prompts: list[str], first: str, second: str) -> np.ma.MaskedArray:
        if not self._has_announced:
            self._teacher.announce(len(prompts), at_first=True)
            self._has_announced = True
        chances = np.array(self._teacher.chances(prompts, first, second))
        if (is_missing := np.isnan(chances)).any():
            message = f"{self._teacher.name} did not always answer {first} or {second}"
            if is_missing.all():
                raise InputError(message.replace(" always", ""))
            warnings.warn(f"{message}: those outputs get no score", InputWarning, stacklevel=2)
        return np.ma.array(np.nan_to_num(chances, nan=0.5), mask=is_missing)


class Prefer(Ask):
    """The chance that a teacher chooses an output over its reference, asked in both orders.

    Its question is such as "Which reply is clearer?".
    """

    needs_references = True

    def __call__(self, samples: Samples) -> np.ma.MaskedArray:
        if samples.references is None:
            raise InputError("prefer compares each output with its reference, and there are none")
        return self.compare(samples.source_texts, samples.outputs, samples.references)


def _openings(samples: Samples) -> list[str]:
    sources = samples.source_texts or [""] * len(samples)
    return [f"Input: {source}\n\n" if source else "" for source in sources]
