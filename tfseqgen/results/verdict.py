"""The sentence that a run or a report opens with."""

import dataclasses
from typing import Literal

from tfseqgen.results.labels import number_text
from tfseqgen.results.resampling import Estimate
from tfseqgen.results.score import p_text

Outcome = Literal["better", "worse", "no_change", "too_few", "untested", "judge_fell"]

SIGNIFICANCE = 0.05
FEWEST_TO_TEST = 10
# On fewer, a test misses even a large change, so finding none shows nothing.
_FEWEST_FOR_NO_CHANGE = 30
_OPENINGS: dict[Outcome, str] = {
    "better": "Better",
    "worse": "Worse",
    "no_change": "No measurable change",
    "too_few": "Too few examples to tell",
    "untested": "Not tested",
    "judge_fell": "The reward rose and the judge fell",
}


@dataclasses.dataclass(frozen=True)
class Verdict:
    """What a comparison shows. `print` gives its sentence.

    Attributes:
        outcome: "better", "worse", "no_change", "too_few", "untested" if there is nothing to
            compare with, or "judge_fell" if a reward rose while a judge fell.
        sentence: the outcome in words, with the figures that support it.
    """

    outcome: Outcome
    sentence: str

    @classmethod
    def of(cls, outcome: Outcome, evidence: str) -> "Verdict":
        """Return a verdict whose sentence is the outcome's usual opening and then the evidence."""
        return cls(outcome, f"{_OPENINGS[outcome]}: {evidence}.")

    @property
    def evidence(self) -> str:
        """The sentence without its opening words and its full stop."""
        return self.sentence.partition(": ")[2].removesuffix(".")

    def with_clause(self, clause: str) -> "Verdict":
        """Return the verdict with more to its sentence, such as ", so nothing was saved"."""
        return Verdict(self.outcome, f"{self.sentence.removesuffix('.')}{clause}.")

    def __str__(self) -> str:
        return self.sentence


def outcome_of(gain: float, p_value: float | None, count: int, comparisons: int = 1) -> Outcome:
    """Return what a two-sided test on `count` items shows.

    Args:
        gain: positive for a change for the better.
        comparisons: the number of tests that this one was picked from, for Bonferroni's correction.
    """
    if p_value is None or count < FEWEST_TO_TEST:
        return "too_few"
    if gain != 0 and p_value * comparisons < SIGNIFICANCE:
        return "better" if gain > 0 else "worse"
    return "no_change" if count >= _FEWEST_FOR_NO_CHANGE else "too_few"


def verdict_of(
    estimate: Estimate,
    baseline: Estimate,
    *,
    metric: str,
    count: int,
    items: str = "lines",
    names: tuple[str, str] = ("after", "before"),
    higher_is_better: bool = True,
    comparisons: int = 1,
    is_percent: bool = False,
) -> Verdict:
    """Test an estimate against a baseline's, and return the verdict.

    >>> from tfseqgen.results.resampling import Resampler
    >>> after, before = Resampler().mean([3, 4] * 20), Resampler().mean([2, 3] * 20)
    >>> print(verdict_of(after, before, metric="the reward", count=40))
    Better: the reward is 3.5 after and 2.5 before, on 40 lines (p<0.001).

    Args:
        items: what was counted, in the plural.
        names: the words that follow each value, such as ("for new.txt", "for old.txt").
        is_percent: as in the metric's `Label`.
    """
    gain = (estimate.value - baseline.value) * (1 if higher_is_better else -1)
    p_value = estimate.p_value(baseline)
    ours, theirs = (number_text(x.value, is_percent=is_percent) for x in (estimate, baseline))
    evidence = f"{metric} is {ours} {names[0]} and {theirs} {names[1]}, on {count} {items}"
    if p_value is not None and count >= FEWEST_TO_TEST:
        corrected = f", one of {comparisons} tests" if comparisons > 1 else ""
        evidence += f" ({p_text(p_value)}{corrected})"
    return Verdict.of(outcome_of(gain, p_value, count, comparisons), evidence)


def has_fallen(estimate: Estimate, baseline: Estimate, count: int, comparisons: int = 1) -> bool:
    """Return whether an estimate on `count` items is measurably below a baseline's."""
    gain = estimate.value - baseline.value
    return gain < 0 and outcome_of(gain, estimate.p_value(baseline), count, comparisons) == "worse"
