"""What the raters are asked: each prompt with its replies, written a few at a time."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfseqgen import samplers
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, require_count, require_positive

_PROMPTS_AT_ONCE = 16
_DRAWS_FOR_A_PAIR = 8


class Question(NamedTuple):
    """A prompt, with one reply to score or two to choose between.

    `models` says which model, 0 or 1, wrote each reply. A rater never sees that.
    """

    number: int
    prompt: str
    replies: list[str]
    models: list[int]

    @property
    def is_moot(self) -> bool:
        """Whether both replies are the same text."""
        return len(set(self.replies)) < len(self.replies)


class QuestionMaker:
    """Has one model, or two, write the replies to a list of prompts.

    With two models and no temperature, each writes as it does by default.
    """

    def __init__(
        self,
        models: Sequence[Any],
        prompts: Texts,
        pairs: bool,
        temperature: float | None,
        seed: int,
    ) -> None:
        self.prompts = as_texts(prompts, "prompts")
        if not self.prompts:
            raise InputError("there are no prompts to rate replies to")
        if temperature is not None:
            require_positive("temperature", temperature)
        self._models, self._pairs, self._temperature = models, pairs, temperature
        self._seed = require_count("seed", seed, minimum=0)

    def questions(self, start: int) -> list[Question]:
        """Return the next few questions, from the prompt numbered `start`."""
        prompts = self.prompts[start : start + _PROMPTS_AT_ONCE]
        # A prompt that comes again, in this run or the next, gets another reply.
        seed = self._seed * 2**31 + start
        sampler = samplers.Random(temperature=self._temperature or 1.0, seed=seed)
        if len(self._models) == 1:
            return [
                Question(start + row, prompts[row], replies, [0] * len(replies))
                for row, replies in enumerate(self._draw(prompts, sampler))
            ]
        outputs = [
            model.generate(prompts, sampler=sampler if self._samples(model) else None)
            for model in self._models
        ]
        rng, questions = random.Random(seed), []
        for row, prompt in enumerate(prompts):
            order = rng.sample([0, 1], 2)
            questions.append(Question(start + row, prompt, [outputs[x][row] for x in order], order))
        return questions

    def _draw(self, prompts: list[str], sampler: samplers.Sampler) -> list[list[str]]:
        """Draw one reply to each prompt or, for pairs, two that differ if the model writes such."""
        draws = _DRAWS_FOR_A_PAIR if self._pairs else 1
        repeated = [prompt for prompt in prompts for _ in range(draws)]
        outputs = self._models[0].generate(repeated, sampler=sampler)
        if not self._pairs:
            return [[output] for output in outputs]
        groups = (outputs[start : start + draws] for start in range(0, len(outputs), draws))
        return [[first, next((x for x in rest if x != first), first)] for first, *rest in groups]

    def _samples(self, model: Any) -> bool:
        return self._temperature is not None or not model.is_conditional
