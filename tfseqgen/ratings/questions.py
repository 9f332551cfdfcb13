"""What the raters are asked: each prompt with its replies, as the models write them."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfseqgen import samplers
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, require_count, require_positive

# Further draws for a pair whose replies are still the same, round by round.
_REDRAWS = (2, 4)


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
        self.models, self.temperature, self._pairs = models, temperature, pairs
        self._seed = require_count("seed", seed, minimum=0)

    def questions(self, start: int, count: int) -> list[Question]:
        """Return up to `count` questions, from the prompt numbered `start`."""
        prompts = self.prompts[start : start + count]
        if len(self.models) == 1:
            return [
                Question(start + row, prompts[row], replies, [0] * len(replies))
                for row, replies in enumerate(self._draw(prompts, start))
            ]
        sampler = self._sampler(start)
        outputs = [
            model.generate(prompts, sampler=sampler if self._samples(model) else None)
            for model in self.models
        ]
        rng, questions = random.Random(sampler.seed), []
        for row, prompt in enumerate(prompts):
            order = rng.sample([0, 1], 2)
            questions.append(Question(start + row, prompt, [outputs[x][row] for x in order], order))
        return questions

    def _draw(self, prompts: list[str], start: int) -> list[list[str]]:
        """Draw one reply to each prompt or, for pairs, two that differ if the model writes such."""
        replies = self._sample(prompts, 2 if self._pairs else 1, self._sampler(start))
        for attempt, draws in enumerate(_REDRAWS, 1):
            rows = [row for row, drawn in enumerate(replies) if len(set(drawn)) < len(drawn)]
            if not rows:
                break
            more = self._sample(
                [prompts[row] for row in rows], draws, self._sampler(start, attempt)
            )
            for row, drawn in zip(rows, more, strict=True):
                first = replies[row][0]
                replies[row][1] = next((reply for reply in drawn if reply != first), first)
        return replies

    def _sample(self, prompts: list[str], draws: int, sampler: samplers.Sampler) -> list[list[str]]:
        repeated = [prompt for prompt in prompts for _ in range(draws)]
        outputs = self.models[0].generate(repeated, sampler=sampler)
        return [list(outputs[start : start + draws]) for start in range(0, len(outputs), draws)]

    def _sampler(self, start: int, attempt: int = 0) -> samplers.Random:
        # A prompt that comes again, in this run or the next, gets another reply.
        seed = self._seed * 2**31 + attempt * 2**29 + start
        return samplers.Random(temperature=self.temperature or 1.0, seed=seed)

    def _samples(self, model: Any) -> bool:
        return self.temperature is not None or not model.is_conditional
