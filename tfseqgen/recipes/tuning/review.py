"""How `tune` judges its result against the starting model."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfseqgen.data.ratings import Choice, rating_groups
from tfseqgen.engine.public_names import public_name
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, checked_scores, samples_for
from tfseqgen.objectives.direct_preference import preference_leads
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.reward_names import as_list, parse_rewards, reward_name
from tfseqgen.recipes.tuning import reward_curve
from tfseqgen.recipes.tuning.method import Method
from tfseqgen.recipes.tuning.split import Split, at_most
from tfseqgen.results.agreement import Agreement, measure_agreement
from tfseqgen.results.resampling import Resampler
from tfseqgen.results.result import Result
from tfseqgen.results.verdict import Verdict, verdict_of
from tfseqgen.scoring.model_verdict import verdict_on_models, with_falls
from tfseqgen.scoring.models import ModelComparison, at_most_sources, one_row_per_source


@dataclasses.dataclass(frozen=True)
class Findings:
    """All that the end of a run shows, and whether the starting weights are the ones to keep."""

    comparison: Result
    keeps_start: bool
    agreement: Agreement | None
    curve: reward_curve.RewardCurve | None


class Review:
    """The judge of a run. The constructor copies the model and tries each judging reward.

    Attributes:
        original: a frozen copy of the starting model.
        lines: the number of lines that the two are compared on.
    """

    def __init__(self, method: Method, split: Split) -> None:
        self.original = method.model.frozen_copy()
        self._method, self._settings, self._split = method, method.settings, split
        self._compared = split.compared
        if most := method.model.backbone.training_defaults.most_compared:
            self._compared = at_most_sources(self._compared, most)
        self._rows = one_row_per_source(self._compared)[0]
        self.lines = len(self._rows)
        specs = as_list(self._settings.judge or [])
        self._judges = {
            public_name(reward_name(spec)): _parse_judge(
                spec, method.model, self._settings.open_teacher
            )
            for spec in specs
        }
        first = at_most(self._rows, 1)
        trial = samples_for(first, list(first.inputs))
        for judge in self._judges.values():
            checked_scores(judge, trial)

    def findings(
        self, trainer: Trainer, trace: reward_curve.RewardTrace | None, *, is_unchanged: bool
    ) -> Findings:
        """Compare the tuned model with the original.

        Args:
            is_unchanged: the model has its starting weights, since no epoch beat them.
        """
        compared = ModelComparison(
            {"before": self.original, "after": trainer.model},
            self._compared,
            reward=self._method.reward,
            judges=self._judges,
            max_length=self._settings.max_length,
            seed=self._settings.random_seed,
        )
        leads = None
        if self._settings.dpo:
            leads = preference_leads(trainer.model, self.original, self._split.tested_choices)
        verdict, keeps_start = self._unchanged(trainer), True
        if not is_unchanged:
            verdict, keeps_start = self._judge(trainer, compared, leads)
        comparison = dataclasses.replace(compared.result(), verdict=verdict)
        comparison.notes.extend(self._notes())
        curve = None
        if trace is not None:
            examples = at_most(self._rows, reward_curve.PROMPTS)
            curve = reward_curve.measure_curve(trainer, self.original, examples, trace)
        agreement = getattr(self._method.reward, "held_out_agreement", None)
        if leads is not None:
            agreement = measure_agreement(np.zeros(0), np.zeros(0), leads)
        return Findings(
            comparison, keeps_start, agreement if agreement and agreement.ratings else None, curve
        )

    def _unchanged(self, trainer: Trainer) -> Verdict:
        cause = "the run collapsed"
        if not trainer.has_collapsed and self._split.choosing is not None:
            count = f"{len(self._split.choosing)} held-out {self._split.unit}s"
            cause = f"no epoch beat the starting model on {count}"
        return Verdict.of("no_change", f"{cause}, so the starting weights are kept")

    def _judge(
        self, trainer: Trainer, compared: ModelComparison, leads: np.ndarray | None
    ) -> tuple[Verdict, bool]:
        """Return the verdict, and whether the start has won. DPO has `preference_leads`."""
        before, after = compared.estimates.values()
        gains = {name: after[name].value - before[name].value for name in after}
        if lack := self._split.lack_of_test:
            verdict = with_falls(
                Verdict.of("too_few", lack),
                before,
                after,
                compared.aim or "",
                compared.count,
                compared.percentages,
            )
            rewards = [gains[name] for name in ("greedy_reward", "sampled_reward") if name in gains]
            # So few lines show little, but a run that lost on those it learned from is no use.
            has_lost = bool(rewards) and max(rewards) <= 0 and min(rewards) < 0
            if keeps_start := has_lost and self._split.choosing is None:
                verdict = verdict.with_clause(", and the reward fell even on the training texts")
        elif leads is not None:
            verdict, keeps_start = self._by_preferences(leads)
            verdict = with_falls(
                verdict, before, after, "agreement", compared.count, compared.percentages
            )
        else:
            assert compared.aim is not None, "there is a reward, or there are targets"
            items = f"held-out {self._split.unit}s"
            verdict = verdict_on_models(
                compared.estimates, compared.aim, compared.count, items, compared.percentages
            )
            if self._method.reward is not None:
                keeps_start = gains[compared.aim] <= 0
            else:  # A GAN has no score of its own, and is meant to give up some perplexity.
                keeps_start = verdict.outcome == "worse" and compared.aim != "perplexity"
        if trainer.has_collapsed:
            verdict = verdict.with_clause("; the run collapsed, and went back to healthy weights")
        if keeps_start:
            return verdict.with_clause(", so the starting weights are kept"), True
        return self._within_its_reward(verdict), False

    def _by_preferences(self, leads: np.ndarray) -> tuple[Verdict, bool]:
        choices: list[Choice] = self._split.tested_choices
        signs = (np.sign(leads) + 1) / 2
        # Pairs that share a prompt are no independent evidence.
        group_of = np.unique(rating_groups(choices), return_inverse=True)[1]
        sizes, resampler = np.bincount(group_of), Resampler()
        ours, chance = (
            resampler.summed(np.column_stack([right, sizes]), lambda sums: sums[0] / sums[1])
            for right in (np.bincount(group_of, signs), sizes / 2)
        )
        verdict = verdict_of(
            ours,
            chance,
            metric="the agreement with the preferences",
            count=len(sizes),
            items="held-out prompts" if len(sizes) < len(choices) else "held-out pairs",
            names=("after", "by chance"),
            is_percent=True,
        )
        # DPO costs some quality, which a lead within one standard error does not pay for.
        return verdict, ours.value <= chance.value + 0.5 / len(sizes) ** 0.5

    def _within_its_reward(self, verdict: Verdict) -> Verdict:
        """A gain by a reward model is no surer than that model."""
        agreement = getattr(self._method.reward, "held_out_agreement", None)
        if verdict.outcome != "better" or agreement is None or agreement.beats_chance:
            return verdict
        doubt = "the reward model has too few ratings to show that it follows them"
        return Verdict.of("too_few", f"{verdict.evidence}, but {doubt}")

    def _notes(self) -> Iterator[str]:
        if max_length := self._settings.max_length:
            yield f"Outputs were cut at {max_length} tokens, a maximum length for this run alone."


def _parse_judge(spec: Any, model: Generator, teacher: Any) -> Reward:
    try:
        return parse_rewards(spec, model, teacher=teacher)
    except SettingError as error:
        raise SettingError(str(error).replace("`reward`", "`judge`")) from error
