import collections
from collections.abc import Sequence

import keras
import numpy as np

from tfseqgen.data.prompts import as_prompt, pack
from tfseqgen.data.ratings import Scored
from tfseqgen.errors import StopTraining
from tfseqgen.generation.samples import Samples
from tfseqgen.ratings.log import RatingLog
from tfseqgen.ratings.terminal import Interview, Question
from tfseqgen.rewards.reward import ReadyReward
from tfseqgen.storage import PathLike


@keras.saving.register_keras_serializable(package="tfseqgen")
class Person(ReadyReward):
    """You are the reward: `fit` shows each reply in the terminal and waits for its score.

    Scores are scaled to 0 to 1. A reply is asked about only once, and one that you skip gets the
    mean of the others to its prompt. Quitting ends `fit`, and the earlier steps stand.

    Args:
        path: a JSON Lines file that keeps the answers. A saved trainer does not remember it.
        scale: the lowest and the highest score.
    """

    def __init__(self, path: PathLike | None = None, *, scale: Sequence[float] = (1, 5)) -> None:
        self.scale = list(scale)
        self._interview = Interview(scale, None)
        self._interview.log = None if path is None else RatingLog(path, scale)
        self._known: dict[tuple[bytes, str], float] = {}

    def __call__(self, samples: Samples) -> list[float]:
        prompts = [as_prompt(source) for source in samples.sources or [""] * len(samples)]
        # As strings, two conversations that differ only in their roles are equal.
        keys = list(zip(map(pack, prompts), samples.outputs, strict=True))
        new = {key: x for key, x in zip(keys, prompts, strict=True) if key not in self._known}
        questions = (
            Question(f"Reply {number} of {len(new)} in this step", prompt, (reply,))
            for number, ((_, reply), prompt) in enumerate(new.items(), 1)
        )
        low, high = self.scale
        for key, answer in zip(new, self._interview.run(questions), strict=False):
            if isinstance(answer, Scored):
                self._known[key] = (answer.score - low) / (high - low)
        if self._interview.has_quit:
            raise StopTraining
        by_prompt = collections.defaultdict(list)
        for key in filter(self._known.__contains__, keys):
            by_prompt[key[0]].append(self._known[key])
        return [self._known.get(key, float(np.mean(by_prompt[key[0]] or 0.5))) for key in keys]
