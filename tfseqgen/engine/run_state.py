"""The whole state of a run as plain data and arrays, and the way back."""

import dataclasses
import warnings
import zlib
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseqgen.engine.callback_state import stateful_callbacks
from tfseqgen.engine.run import Run
from tfseqgen.engine.variable_paths import variables_by_path
from tfseqgen.errors import InputError, InputWarning


class RunState:
    """Reads and sets the state of one run.

    A frozen weight that still has the value it began with is left out. Its checksum is kept.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        model = run.model
        self.variables = variables_by_path(model)
        frozen = {id(weight) for weight in model.frozen_weights()}
        self.frozen_checksums = {
            path: _checksum(variable)
            for path, variable in self.variables.items()
            if id(variable) in frozen
        }

    def capture(self) -> dict[str, Any]:
        run = self.run
        unchanged = {
            path: checksum
            for path, checksum in self.frozen_checksums.items()
            if _checksum(self.variables[path]) == checksum
        }
        callbacks = stateful_callbacks(run.callbacks.callbacks)
        return {
            "variables": {
                path: np.asarray(variable.numpy())
                for path, variable in self.variables.items()
                if path not in unchanged
            },
            "frozen": unchanged,
            "place": dataclasses.asdict(run.state),
            "step": run.schedule.step,
            "seconds": run.schedule.seconds,
            "history": {"epoch": run.model.history.epoch, "logs": run.model.history.history},
            "callbacks": {name: callback.get_state() for name, callback in callbacks.items()},
        }

    def restore(self, state: dict[str, Any], path: Path) -> None:
        run = self.run
        with run.model.distribute_strategy.scope():
            for variable, value in self._paired(state, path):
                variable.assign(value)
        for name, value in state["place"].items():
            setattr(run.state, name, value)
        run.schedule.step = state["step"]
        run.schedule.seconds = state["seconds"]
        run.model.history.epoch = state["history"]["epoch"]
        run.model.history.history = state["history"]["logs"]
        for name, callback in stateful_callbacks(run.callbacks.callbacks).items():
            if name in state["callbacks"]:
                callback.set_state(state["callbacks"][name])

    def warn_of_other_frozen_weights(self, state: dict[str, Any], path: Path) -> None:
        """Those of the model itself are part of the run's identity, so these are auxiliary."""
        stored = state.get("frozen", {})
        changed = [name for name in stored if stored[name] != self.frozen_checksums.get(name)]
        if changed:
            warnings.warn(
                f"{path}: the run began with other frozen weights, first {changed[0]}, and goes on "
                "with those of now. To resume exactly, set a seed and checkpoint every fit",
                InputWarning,
                stacklevel=2,
            )

    def _paired(self, state: dict[str, Any], path: Path) -> list[tuple[keras.Variable, np.ndarray]]:
        stored = state["variables"]
        if state["format_version"] == 1:
            variables = self.run.model.variables_by_position()
            values = stored
        else:
            variables = [self.variables[name] for name in stored if name in self.variables]
            values = list(stored.values())
        if [tuple(each.shape) for each in variables] != [each.shape for each in values]:
            raise InputError(
                f"{path}: the checkpoint is of another model; delete it to start again"
            )
        return list(zip(variables, values, strict=True))


def _checksum(variable: keras.Variable) -> int:
    return zlib.crc32(np.asarray(variable.numpy()).tobytes())
