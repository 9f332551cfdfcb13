"""What a reward can tell a `Trainer` about itself, and learn from it."""

from typing import Any, Self

from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward


def attach_reward(reward: Reward, model: Generator) -> None:
    """Tell a reward whose outputs it will score, if it has an `attach` method."""
    if hasattr(reward, "attach"):
        reward.attach(model)


class ReadyReward:
    """The base of the rewards whose public attributes are their arguments, so they can be saved.

    Attributes:
        needs_references: whether it compares the outputs with targets.
        is_metric: whether it measures their overlap with the targets. That holds a model to them,
            and so changes the defaults of the objective.
    """

    needs_references = False
    is_metric = False

    def get_config(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
