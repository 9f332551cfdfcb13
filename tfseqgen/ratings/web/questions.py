"""What the raters are asked: each prompt with its replies, written a few at a time."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfseqgen import samplers
from tfseqgen.ratings.session import PROMPTS_AT_ONCE, draw_replies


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


class QuestionMaker(NamedTuple):
    """Has the models write the replies for a study's questions.

    With two models and no temperature, each writes as it does by default.
    """

    models: Sequence[Any]
    prompts: Sequence[str]
    pairs: bool
    temperature: float | None
    seed: int

    def questions(self, start: int) -> list[Question]:
        prompts = list(self.prompts[start : start + PROMPTS_AT_ONCE])
        seed = self.seed * 2**31 + start
        sampler = samplers.Random(temperature=self.temperature or 1.0, seed=seed)
        if len(self.models) == 1:
            drawn = draw_replies(self.models[0], prompts, sampler, pairs=self.pairs)
            if self.pairs:  # A model that wrote one reply every time makes a moot pair of it.
                drawn = [(replies[0], replies[-1]) for replies in drawn]
            return [
                Question(number, prompt, list(replies), [0] * len(replies))
                for number, (prompt, replies) in enumerate(zip(prompts, drawn, strict=True), start)
            ]
        outputs = [
            model.generate(prompts, sampler=sampler if self._samples(model) else None)
            for model in self.models
        ]
        rng, questions = random.Random(seed), []
        for row, prompt in enumerate(prompts):
            order = rng.sample([0, 1], 2)
            questions.append(Question(start + row, prompt, [outputs[x][row] for x in order], order))
        return questions

    def _samples(self, model: Any) -> bool:
        return self.temperature is not None or not model.is_conditional
