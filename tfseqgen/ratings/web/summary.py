"""What a study has found so far."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.ratings.questions import Question
from tfseqgen.ratings.web.answers import Answer
from tfseqgen.results.score import share_interval


@dataclasses.dataclass(frozen=True, kw_only=True)
class Summary:
    """A study's counts of answers, its raters' agreement and, for two models, the win rate.

    Attributes:
        answers: scores, choices and ties, by the rater's name. A second "Ann" is "Ann (2)".
        edits: the replies that raters rewrote.
        alpha: Krippendorff's, over the `shared` questions that several raters answered.
        agreed: the shared questions that all their raters answered alike.
        equal: the prompts whose two replies were the same text, which nobody was asked about.
        wins: the prompts on which raters preferred the first of two `models`. With `losses`,
            `ties` and `equal` they make up `prompts`.
        win_rate: of the first model, with its 95% confidence `interval`, over `prompts`.
    """

    answers: dict[str, int]
    edits: int
    alpha: float | None
    shared: int
    agreed: int
    models: list[str]
    prompts: int
    equal: int
    wins: int | None = None
    losses: int | None = None
    ties: int | None = None
    win_rate: float | None = None
    interval: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        return "\n".join(
            [*self._count_lines(), *self._agreement_lines(), *self._comparison_lines()]
        )

    def _count_lines(self) -> list[str]:
        edits = f" Edits: {self.edits}." if self.edits else ""
        counts = f"Answers: {sum(self.answers.values())}. Raters: {len(self.answers)}.{edits}"
        equal = _count(self.equal, "prompt")
        if self.equal and len(self.models) == 1:
            return [counts, f"{equal} got the same reply every time: raise the temperature."]
        if self.equal and not self.answers:
            return [f"The models gave the same reply to all {equal}: there was nothing to rate."]
        return [counts]

    def _agreement_lines(self) -> list[str]:
        if len(self.answers) < 2:
            return []
        if not self.shared:
            return ["The raters have rated no prompt in common, so their agreement is unknown."]
        if self.alpha is not None:
            alpha = f"is {self.alpha:.2f}: 1 is perfect, and 0 is chance"
        elif self.shared == 1:
            alpha = "needs more than one"
        else:
            alpha = "is undefined, since all those answers are the same"
        shared = _count(self.shared, "shared prompt")
        return [f"The raters agree on {self.agreed} of {shared}. Krippendorff's alpha {alpha}."]

    def _comparison_lines(self) -> list[str]:
        if self.interval is None or not self.answers:
            return []
        (first, second), (low, high) = self.models, self.interval
        if low <= 0.5 <= high:
            verdict = "Neither model is shown to be better."
        else:
            verdict = f"Raters prefer {first if low > 0.5 else second}."
        return [
            f"{first} against {second}: wins {self.wins}, losses {self.losses}, "
            f"ties {self.ties}, equal replies {self.equal}.",
            f"Its win rate is {self.win_rate:.1%} of {_count(self.prompts, 'prompt')}, with a tie "
            f"or equal replies as half (95% confidence interval {low:.1%} to {high:.1%}).",
            verdict,
        ]


def summarize(questions: Sequence[Question], answers: list[Answer], models: list[str]) -> Summary:
    rated = [answer for answer in answers if answer.is_rated]
    values = collections.defaultdict(list)
    for answer in rated:
        values[answer.number].append(_value(answer, questions[answer.number]))
    shared = [unit for unit in values.values() if len(unit) > 1]
    equal = _count_equal(questions, answers)
    summary = Summary(
        answers=_counts_by_name(rated),
        edits=sum(len(answer.edits) for answer in answers),
        alpha=krippendorff_alpha(shared),
        shared=len(shared),
        agreed=sum(len(set(unit)) == 1 for unit in shared),
        models=models,
        prompts=len(values),
        equal=equal,
    )
    if len(models) == 1 or not (values or equal):
        return summary
    # A prompt counts once, however many rated it. Equal replies are a tie that needs no rater.
    means = [float(np.mean(unit)) for unit in values.values()]
    count = len(means) + equal
    win_rate = (sum(means) + equal / 2) / count
    return dataclasses.replace(
        summary,
        prompts=count,
        wins=sum(mean > 0.5 for mean in means),
        losses=sum(mean < 0.5 for mean in means),
        ties=means.count(0.5),
        win_rate=win_rate,
        interval=share_interval(win_rate, count),
    )


def krippendorff_alpha(units: list[list[float]]) -> float | None:
    """Return Krippendorff's alpha for interval data, in which a tie is halfway.

    None if all values are the same, or for one unit, whose alpha is 0 whatever its values.
    """
    values = [value for unit in units for value in unit]
    if len(set(values)) < 2 or len(units) < 2:
        return None
    within = sum(len(unit) * np.var(unit, ddof=1) for unit in units) / len(values)
    return float(1 - within / np.var(values, ddof=1))


def _count_equal(questions: Sequence[Question], answers: list[Answer]) -> int:
    """Count the moot questions as far as the raters have come.

    Those past that would pull the win rate towards a half, since their neighbours are not rated.
    """
    last_rated = max((answer.number for answer in answers if answer.is_rated), default=-1)
    answered = {answer.number for answer in answers if answer.verdict is not None}
    later = [x.number for x in questions[last_rated + 1 :] if not x.is_moot]
    is_finished = not later or (last_rated >= 0 and answered.issuperset(later))
    if is_finished:
        return sum(question.is_moot for question in questions)
    return sum(question.is_moot for question in questions[: later[0]]) if last_rated >= 0 else 0


def _counts_by_name(answers: list[Answer]) -> dict[str, int]:
    names = {answer.rater.id: answer.rater.name for answer in sorted(answers, key=lambda x: x.time)}
    totals = collections.Counter(answer.rater.id for answer in answers)
    counts: dict[str, int] = {}
    for rater_id, name in names.items():
        labels = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        counts[next(label for label in labels if label not in counts)] = totals[rater_id]
    return counts


def _value(answer: Answer, question: Question) -> float:
    """Return a score, or 1 if the first model won. With one model, 1 if the first reply did."""
    if isinstance(answer.verdict, str) or answer.verdict is None:
        return 0.5
    if len(question.replies) == 1:
        return answer.verdict
    return float(answer.verdict == question.models.index(0))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
