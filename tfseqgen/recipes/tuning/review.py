"""How `tune` judges its run: while it trains, and against the starting model at its end."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, checked_scores, samples_for
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.job import Job, Saved
from tfseqgen.recipes.reward_names import as_list, parse_rewards, reward_name
from tfseqgen.recipes.tuning import reward_curve
from tfseqgen.recipes.tuning.method import Method
from tfseqgen.recipes.tuning.result import TuneResult
from tfseqgen.scoring.models import at_most_sources, compare_models, one_row_per_source

_FEWEST_FOR_TESTS = 30  # Lines, for the bootstrap.


class Review:
    """The judge of a run. The constructor copies the model and tries each judging reward.

    Attributes:
        original: a frozen copy of the starting model.
    """

    def __init__(self, method: Method, corpus: Corpus) -> None:
        self.original = method.model.frozen_copy()
        self._method = method
        self._settings = method.settings
        self._corpus = corpus
        self._limits = method.model.backbone.training_defaults
        self._trace: reward_curve.RewardTrace | None = None
        self._compared, self._is_held_out = method.compared(corpus)
        if self._limits.most_compared is not None:
            self._compared = at_most_sources(self._compared, self._limits.most_compared)
        self._lines = one_row_per_source(self._compared)[0]
        specs = as_list(self._settings.judge or [])
        self._judges = {reward_name(spec): _parse_judge(spec, method.model) for spec in specs}
        first = _at_most(self._lines, 1)
        trial = samples_for(first, list(first.inputs))
        for judge in self._judges.values():
            checked_scores(judge, trial)

    def validation_data(self) -> Examples | None:
        """Return the texts that an epoch is chosen on, if there is a reward to choose by."""
        if self._method.reward is None or self._corpus.validation_data is None:
            return None
        held_out, most = self._corpus.examples(held_out=True), self._limits.most_validated
        return held_out if most is None else _at_most(held_out, most)

    def callbacks(self, trainer: Trainer) -> list[keras.callbacks.Callback]:
        """Return the callbacks that trace the reward for a report, and keep the best epoch."""
        hooks: list[keras.callbacks.Callback] = []
        if self._method.reward is None:
            return hooks
        if self._settings.report is not None:
            self._trace = reward_curve.RewardTrace(trainer.objectives[0])
            hooks.append(self._trace)
        if self._corpus.validation_data is not None:
            hooks.append(KeepBest())
        return hooks

    def result(
        self, trainer: Trainer, history: dict[str, list[float]], job: Job, saved: Saved
    ) -> TuneResult:
        """Compare the tuned model with the original, and return all that the run has shown."""
        slow = " A pretrained model can take minutes." if self._limits.most_compared else ""
        job.note(f"Comparing the model with what it was, on {len(self._lines)} lines.{slow}")
        comparison = compare_models(
            {"before": self.original, "after": trainer.model},
            self._compared,
            reward=self._method.reward,
            judges=self._judges,
            max_length=self._settings.max_length,
            seed=self._settings.random_seed,
        )
        curve = None
        if self._trace is not None:
            examples = _at_most(self._lines, reward_curve.PROMPTS)
            curve = reward_curve.measure_curve(trainer, self.original, examples, self._trace)
        comparison.notes.extend(self._notes())
        agreement = self._method.agreement(self.original)
        return TuneResult(
            model=trainer.model,
            original=self.original,
            history=history,
            comparison=comparison,
            is_held_out=self._is_held_out,
            agreement=agreement if agreement and agreement.ratings else None,
            alarms=trainer.alarms,
            interrupted=job.interrupted,
            saved=saved,
            curve=curve,
        )

    def _notes(self) -> Iterator[str]:
        if max_length := self._settings.max_length:
            yield f"Outputs were cut at {max_length} tokens, a maximum length for this run alone."
        if len(self._lines) < _FEWEST_FOR_TESTS:
            yield "On so few lines, the p-values and the confidence intervals are too small."


def _parse_judge(spec: Any, model: Generator) -> Reward:
    try:
        return parse_rewards(spec, model)
    except SettingError as error:
        raise SettingError(str(error).replace("`reward`", "`judge`")) from error


def _at_most(examples: Examples, count: int) -> Examples:
    """Return up to `count` rows, evenly spaced, since a file may be sorted."""
    rows = np.linspace(0, len(examples), min(count, len(examples)), endpoint=False)
    return examples.select(rows.astype(int))
