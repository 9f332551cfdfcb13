"""How `tune` judges its run: while it trains, and against the starting model at its end."""

from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, checked_scores, samples_for
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.job import Job, Saved
from tfseqgen.recipes.reward_names import as_list, parse_rewards, reward_name
from tfseqgen.recipes.tuning import reward_curve
from tfseqgen.recipes.tuning.methods import Method
from tfseqgen.recipes.tuning.result import TuneResult
from tfseqgen.scoring.models import compare_models

# A pretrained model's samples cost far more.
_PRETRAINED_VALIDATION = 64
_PRETRAINED_COMPARISON = 200
_FEWEST_FOR_TESTS = 30  # Of lines, for the bootstrap.


class Review:
    """Making one copies the model, and tries the judges, before any long work."""

    def __init__(
        self, model: Generator, method: Method, corpus: Corpus, options: Mapping[str, Any]
    ) -> None:
        self.original = model.frozen_copy()
        self._method = method
        self._corpus = corpus
        self._options = options
        self._is_pretrained = model.backbone.training_defaults.most_compared is not None
        self._alarms = Alarms(max_length=options["max_length"])
        self._trace: reward_curve.RewardTrace | None = None
        self._compared, self._is_held_out = method.compared(corpus)
        self._compared = _each_source_once(self._compared)
        if self._is_pretrained:
            self._compared = _at_most(self._compared, _PRETRAINED_COMPARISON)
        specs = as_list(options["judge"] or [])
        self._judges = {reward_name(spec): _parse_judge(spec, model) for spec in specs}
        first = _at_most(self._compared, 1)
        trial = samples_for(first, list(first.inputs))
        for judge in self._judges.values():
            checked_scores(judge, trial)

    def validation_data(self) -> Examples | None:
        """What an epoch is chosen on, if there is a reward to choose by."""
        if self._method.reward is None or self._corpus.validation_data is None:
            return None
        held_out = self._corpus.examples(held_out=True)
        return _at_most(held_out, _PRETRAINED_VALIDATION) if self._is_pretrained else held_out

    def callbacks(self, trainer: Trainer) -> list[keras.callbacks.Callback]:
        hooks: list[keras.callbacks.Callback] = [self._alarms]
        if self._method.reward is None:
            return hooks
        if self._options["report"] is not None:
            self._trace = reward_curve.RewardTrace(trainer.objectives[0])
            hooks.append(self._trace)
        if self._corpus.validation_data is not None:
            hooks.append(KeepBest("val_reward", mode="max"))
        return hooks

    def result(
        self, trainer: Trainer, history: dict[str, list[float]], job: Job, saved: Saved
    ) -> TuneResult:
        slow = " A pretrained model can take minutes." if self._is_pretrained else ""
        job.note(f"Comparing the model with what it was, on {len(self._compared)} lines.{slow}")
        comparison = compare_models(
            {"before": self.original, "after": trainer.model},
            self._compared,
            reward=self._method.reward,
            judges=self._judges,
            max_length=self._options["max_length"],
            seed=job.seed,
        )
        curve = None
        if self._trace is not None:
            examples = _at_most(self._compared, reward_curve.PROMPTS)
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
            alarms=self._alarms.raised,
            interrupted=job.interrupted,
            saved=saved,
            curve=curve,
        )

    def _notes(self) -> Iterator[str]:
        if max_length := self._options["max_length"]:
            yield f"Outputs were cut at {max_length} tokens, a maximum length for this run alone."
        if len(self._compared) < _FEWEST_FOR_TESTS:
            yield "On so few lines, the p-values and the confidence intervals are too small."


def _parse_judge(spec: Any, model: Generator) -> Reward:
    try:
        return parse_rewards(spec, model)
    except SettingError as error:
        raise SettingError(str(error).replace("`reward`", "`judge`")) from error


def _each_source_once(examples: Examples) -> Examples:
    """Rows that share a source get one greedy output, and would count as independent evidence."""
    if not isinstance(examples, Pairs):
        return examples
    first_rows: dict[str, int] = {}
    for row, source in enumerate(examples.sources):
        first_rows.setdefault(source, row)
    if len(first_rows) < _FEWEST_FOR_TESTS:
        return examples
    return examples.select(np.array(list(first_rows.values())))


def _at_most(examples: Examples, count: int) -> Examples:
    """Evenly spaced, since a file may be sorted."""
    rows = np.linspace(0, len(examples), min(count, len(examples)), endpoint=False)
    return examples.select(rows.astype(int))
