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
from tfseqgen.results.labels import Label
from tfseqgen.results.palettes import Palette
from tfseqgen.results.report_plots import Plot
from tfseqgen.scoring.best_of_n import BestOfPoint, best_of_n, kl_of

_STRETCHES = 20
_PLOTTED_POINTS = 5
_NO_KL = 1e-5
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
        return self.against_best_of_n(Label("reward"))

    def against_best_of_n(self, label: Label) -> str:
        """Say what the tuned model and best-of-n get for a like KL.

        It gives no figure for the starting model. That is the table's job, on more lines.
        """
        _, *others, last = self.best_of_n
        rival = next((point for point in others if point.kl >= self.kl), last)
        text = (
            f"In a separate draw on at most {PROMPTS} lines, the tuned model's samples get "
            f"{label.spell(self.reward)} at a KL of {max(self.kl, 0.0):.2f} nats. With no tuning, "
            f"the best of {rival.n} get {label.spell(rival.reward.value)} at {rival.kl:.2f} nats"
        )
        return f"{text}; a larger n was not tried." if self.kl > last.kl else f"{text}."

    def plot(self, label: Label) -> Plot:
        """Return the curve, with rewards on the scale of this label."""

        def draw(axes: Any, palette: Palette) -> None:
            points = [(point.kl, point.reward.value) for point in self.best_of_n]
            name = f"best of 1 to {self.best_of_n[-1].n} samples, untuned"
            axes.plot(*zip(*points, strict=True), "--", color=palette.muted, label=name)
            if trend := self.trend():
                name = "the run, on its training lines"
                axes.plot(*zip(*trend, strict=True), ".-", color=palette.accent, label=name)
            axes.plot(self.kl, self.reward, "D", color=palette.caution, label="the tuned model")
            axes.set_xlabel("KL from the starting model, in nats")
            axes.set_ylabel("mean reward of samples")
            axes.locator_params(nbins=5)
            axes.yaxis.set_major_formatter(lambda value, _: label.spell(round(value, 10)))
            axes.figure.legend(loc="outside lower center", frameon=False)

        caption = "Higher and further left is better: more reward for less change to the model."
        caption += f" {self.against_best_of_n(label)}"
        return Plot.drawn("the reward against the KL", caption, draw, height=3.5)

    def trend(self) -> list[tuple[float, float]]:
        """Return a few means of the `training` points, by rising KL.

        In the order of time they would double back, since each batch has a KL of its own.
        """
        parts = np.array_split(np.reshape(sorted(self.training), [-1, 2]), _PLOTTED_POINTS)
        return [tuple(part.mean(axis=0).tolist()) for part in parts if len(part)]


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
    # A second draw from the same model would differ by chance, and pass for a gain or a loss.
    reward = points[0].reward.value if abs(logs["kl"]) < _NO_KL else logs["reward"]
    return RewardCurve(trace.points(), logs["kl"], reward, points)
