"""The state of a run's callbacks, as a checkpoint keeps it."""

import collections
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

_KERAS_STATE_ATTRIBUTES = {
    keras.callbacks.EarlyStopping: ("best", "best_epoch", "best_weights", "stopped_epoch", "wait"),
    keras.callbacks.ModelCheckpoint: ("best",),
    keras.callbacks.ReduceLROnPlateau: ("best", "cooldown_counter", "wait"),
}


class _KerasState:
    """Gives one of Keras's own callbacks `get_state` and `set_state`."""

    def __init__(self, callback: keras.callbacks.Callback, names: Sequence[str]) -> None:
        self.callback = callback
        self.names = names

    def get_state(self) -> dict[str, Any]:
        state = {name: getattr(self.callback, name) for name in self.names}
        if state.get("best_weights") is not None:  # A scalar weight must come back as an array.
            state["best_weights"] = [np.asarray(weight) for weight in state["best_weights"]]
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        for name in self.names:
            setattr(self.callback, name, state[name])


def stateful_callbacks(callbacks: Sequence[keras.callbacks.Callback]) -> dict[str, Any]:
    """Return the callbacks that have state, by their class and a count, as in "KeepBest 0"."""
    by_name = {}
    counts: collections.Counter[str] = collections.Counter()
    for callback in callbacks:
        if (stateful := _as_stateful(callback)) is not None:
            kind = type(callback).__name__
            by_name[f"{kind} {counts[kind]}"] = stateful
            counts[kind] += 1
    return by_name


def _as_stateful(callback: keras.callbacks.Callback) -> Any:
    if hasattr(callback, "get_state"):
        return callback
    for kind, names in _KERAS_STATE_ATTRIBUTES.items():
        if isinstance(callback, kind):
            return _KerasState(callback, names)
    return None
