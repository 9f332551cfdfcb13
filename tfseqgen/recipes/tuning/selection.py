"""Which weights a run of `tune` ends with."""

import warnings
from typing import Any

import keras

from tfseqgen import samplers
from tfseqgen.data.examples import Examples
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.engine.logs import declare_direction
from tfseqgen.errors import LostTextWarning
from tfseqgen.generation.samples import Reward, masked_scores, samples_for
from tfseqgen.recipes.tuning.method import Method
from tfseqgen.recipes.tuning.split import Split, at_most
from tfseqgen.results.resampling import Resampler


class GreedyReward(keras.callbacks.Callback):
    """Adds `val_greedy_reward` to the logs.

    A reward of samples rises whenever a model grows sure of itself, even as its outputs get worse.
    """

    def __init__(self, reward: Reward, examples: Examples, max_length: int | None) -> None:
        super().__init__()
        self._reward, self._examples, self._max_length = reward, examples, max_length
        declare_direction("greedy_reward", higher_is_better=True)

    def on_start_validated(self, logs: dict[str, float]) -> None:
        self.on_epoch_end(-1, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):
            outputs = self.model.model.generate(
                self._examples.inputs, sampler=samplers.Greedy(), max_length=self._max_length
            )
        scores = masked_scores(self._reward, samples_for(self._examples, outputs))
        logs["val_greedy_reward"] = Resampler().mean(scores).value


class Selection:
    """The choice of an epoch, by the held-out reward or preferences. A GAN has no score for it.

    Attributes:
        examples: those that it goes by, if there is a choice.
        scorers: callbacks that add to the logs, and so come before all others.
        choosers: callbacks that go by the logs.
    """

    def __init__(self, method: Method, split: Split) -> None:
        self.examples = None if method.settings.adversarial else split.choosing
        self.scorers: list[keras.callbacks.Callback] = []
        self.choosers: list[KeepBest] = []
        if self.examples is None:
            return
        if method.reward is None:
            # The chosen replies must not grow less likely, as they do when the model decays.
            guards = [] if method.settings.likelihood_weight == 0 else ["val_nll"]
            self.choosers.append(KeepBest("val_loss", guards=guards))
            return
        if most := method.model.backbone.training_defaults.most_validated:
            self.examples = at_most(self.examples, most)
        guards = []
        if method.has_prompts:  # Otherwise there is one greedy output.
            limit = method.settings.max_length
            self.scorers.append(GreedyReward(method.reward, self.examples, limit))
            guards.append("val_greedy_reward")
        self.choosers.append(KeepBest("val_reward", guards=guards))

    @property
    def best_epoch(self) -> int | None:
        """The epoch that was chosen, if any was. The starting weights are 0."""
        return self.choosers[0].best_epoch if self.choosers else None
