"""Rewards in a saved trainer: by their config or their name, and never by their code."""

from typing import Any

import keras

from tfseqgen.errors import InputError
from tfseqgen.generation.samples import Reward, Samples, name_of


class _Missing:
    """Stands in for a reward that was not supplied, so that the rest of the file still opens."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, samples: Samples) -> list[float]:
        raise InputError(
            f"a file holds no reward's code: load it with custom_objects={{{self.__name__!r}: ...}}"
        )


def serialize_reward(reward: Reward) -> dict[str, Any]:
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
