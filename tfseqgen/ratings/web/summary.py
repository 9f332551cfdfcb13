"""What a study has found so far."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.ratings.log import Record
from tfseqgen.ratings.questions import Question
from tfseqgen.results.score import share_interval


@dataclasses.dataclass(frozen=True)
class Summary:
    """A study's counts of answers, its raters' agreement and, for two models, the win rate.

    Attributes:
        answers: scores, choices and ties, by the rater's name.
        alpha: Krippendorff's, over the `shared` questions that several raters answered.
        win_rate: of the first of two `models`, with its 95% confidence `interval`, over `prompts`.
    """

    answers: dict[str, int]
    alpha: float | None
    shared: int
    models: list[str]
    prompts: int
    win_rate: float | None = None
    interval: tuple[float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        lines = [f"Answers: {sum(self.answers.values())}. Raters: {len(self.answers)}."]
        if self.alpha is not None:
            lines.append(
                f"Their agreement (Krippendorff's alpha) is {self.alpha:.2f} on {self.shared} "
                "shared prompts: 1 is perfect, and 0 is chance."
            )
        if self.interval is not None:
            low, high = self.interval
            lines.append(
                f"{self.models[0]} beats {self.models[1]} on {self.win_rate:.1%} of {self.prompts} "
                f"prompts, with a tie as half (95% confidence interval {low:.1%} to {high:.1%})."
            )
        return "\n".join(lines)


def summarize(questions: Sequence[Question], answers: list[Record], models: list[str]) -> Summary:
    answers = [answer for answer in answers if not answer.get("skip")]
    values = collections.defaultdict(list)
    for answer in answers:
        values[answer["question"]].append(_value(answer, questions[answer["question"]]))
    shared = [unit for unit in values.values() if len(unit) > 1]
    by_rater = dict(collections.Counter(answer["rater"] for answer in answers))
    summary = Summary(by_rater, krippendorff_alpha(shared), len(shared), models, len(values))
    if len(models) == 1 or not values:
        return summary
    # A prompt counts once, however many rated it. Equal replies are a tie that needs no rater.
    wins = [float(np.mean(unit)) for unit in values.values()]
    wins += [0.5 for question in questions[: max(values)] if question.is_moot]
    interval = share_interval(float(np.mean(wins)), len(wins))
    return dataclasses.replace(
        summary, prompts=len(wins), win_rate=float(np.mean(wins)), interval=interval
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


def _value(answer: Record, question: Question) -> float:
    """Return a score, or 1 if the first model's reply won.

    With one model, it is the first reply.
    """
    if "score" in answer:
        return answer["score"]
    if answer.get("tie"):
        return 0.5
    return float(answer["chosen"] == question.replies[question.models.index(0)])
