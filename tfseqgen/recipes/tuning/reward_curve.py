"""What a tuning run has gained for its KL, beside what best-of-n gains."""

import dataclasses
import itertools
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.policy.policy_objective import PolicyObjective
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.results.figures import as_svg, new_axes
from tfseqgen.scoring.best_of_n import BestOfPoint, best_of_n, kl_of

_STRETCHES = 20
_SMALLEST_N = 4
_LARGEST_N = 32
PROMPTS = 64


class RewardTrace(keras.callbacks.Callback):
    """Keeps each step's samples, summed KL and summed reward."""

    def __init__(self, objective: PolicyObjective) -> None:
        super().__init__()
        self._sums = (objective.mean_kl.count, objective.mean_kl.total, objective.mean_reward.total)
        self._steps: list[list[float]] = []

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._before = self._read()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._steps.append((self._read() - self._before).tolist())

    def get_state(self) -> dict[str, Any]:
        return {"steps": np.array(self._steps)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._steps = state["steps"].tolist()

    def points(self) -> list[tuple[float, float]]:
        """Return the mean KL and reward of each stretch of the run."""
        stretches = np.array_split(np.reshape(self._steps, [-1, 3]), _STRETCHES)
        sums = [stretch.sum(axis=0).tolist() for stretch in stretches]
        return [(kl / count, reward / count) for count, kl, reward in sums if count]

    def _read(self) -> np.ndarray:
        return np.array([float(total.numpy()) for total in self._sums])


@dataclasses.dataclass(frozen=True)
class RewardCurve:
    """Mean rewards of samples, against their KL from the starting model in nats for an output.

    Attributes:
        training: the KL and the reward in each stretch of the run, on its own batches.
        kl, reward: of the tuned model, on some of the prompts that the models are compared on.
        best_of_n: of the starting model on the same prompts, up to that KL or to 32 samples.
    """

    training: list[tuple[float, float]]
    kl: float
    reward: float
    best_of_n: list[BestOfPoint]

    def to_dict(self) -> dict[str, Any]:
        points = [{"n": x.n, "kl": x.kl, "reward": x.reward.value} for x in self.best_of_n]
        return {**vars(self), "best_of_n": points}

    def __str__(self) -> str:
        start, *others, last = self.best_of_n
        rival = next((point for point in others if point.kl >= self.kl), last)
        text = (
            f"Further samples, on at most {PROMPTS} lines, get a reward of {start.reward} "
            f"before tuning, and {self.reward:.3g} after it, at a KL of {max(self.kl, 0.0):.2f} "
            f"nats. With no tuning, the best of {rival.n} get {rival.reward} at {rival.kl:.2f} nats"
        )
        return f"{text}; a larger n was not tried." if self.kl > last.kl else f"{text}."

    def plot(self) -> bytes:
        """Return the curve as an SVG file."""
        with new_axes(5.6, 3.8) as axes:
            if self.training:
                axes.plot(*zip(*self.training, strict=True), ".-", label="while training")
            kls, scores = [x.kl for x in self.best_of_n], [x.reward for x in self.best_of_n]
            axes.plot(kls, [x.value for x in scores], color="#7a7a7a", label="best-of-n")
            if all(x.low is not None for x in scores):
                bounds = [x.low for x in scores], [x.high for x in scores]
                axes.fill_between(kls, *bounds, color="#e4e4e4")
            axes.plot(self.kl, self.reward, "D", color="#c8500a", label="the tuned model")
            axes.set_xlabel("KL from the starting model, in nats for an output")
            axes.set_ylabel("mean reward")
            axes.legend(frameon=False)
            return as_svg(axes)


def measure_curve(
    trainer: Trainer, original: Generator, examples: Examples, trace: RewardTrace
) -> RewardCurve:
    """Measure the tuned model's reward and KL, and the original's best-of-n up to that KL."""
    objective = trainer.objectives[0]
    logs = trainer.evaluate(examples, return_dict=True)
    sizes = itertools.count(_SMALLEST_N)
    n = next(size for size in sizes if size == _LARGEST_N or kl_of(size) >= logs["kl"])
    points = best_of_n(
        original,
        examples,
        reward=objective.python_reward.function,
        n=n,
        temperature=objective.temperature,
        max_length=objective.max_length,
        seed=trainer.seed,
    )
    return RewardCurve(trace.points(), logs["kl"], logs["reward"], points)
