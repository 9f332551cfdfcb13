"""What a `Trainer` asks of a reward, and how it stores one."""

from typing import Any, Self

import keras

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, name_of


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


class _Missing:
    """Stands in for a reward that was not supplied, so that the rest of the file still opens."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, samples: Samples) -> list[float]:
        raise InputError(
            f"a file holds no reward's code: load it with custom_objects={{{self.__name__!r}: ...}}"
        )


def serialize_reward(reward: Reward) -> dict[str, Any]:
    """Return a reward's config or else its name, and never its code."""
    if hasattr(reward, "get_config"):
        return {"object": keras.saving.serialize_keras_object(reward)}
    registered = [
        name for name, value in keras.saving.get_custom_objects().items() if value is reward
    ]
    return {"function": registered[0] if registered else name_of(reward)}


def deserialize_reward(config: dict[str, Any]) -> Reward:
    if "object" in config:
        return keras.saving.deserialize_keras_object(config["object"])
    return keras.saving.get_registered_object(config["function"]) or _Missing(config["function"])
