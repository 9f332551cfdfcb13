"""The whole state of a run as plain data and arrays, and the way back."""

import dataclasses
from pathlib import Path

import numpy as np

from tfseqgen.engine.checkpoints.callback_state import stateful_callbacks
from tfseqgen.engine.checkpoints.fingerprints import checksum
from tfseqgen.engine.checkpoints.snapshot import Snapshot
from tfseqgen.engine.run import Run
from tfseqgen.engine.variable_paths import variables_by_path
from tfseqgen.errors import InputError


class RunState:
    """Captures and restores the state of one run.

    A frozen weight that still has the value it began with is left out, and its checksum is kept.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.variables = variables_by_path(run.model)
        frozen = {id(weight) for weight in run.model.frozen_weights()}
        self.frozen_checksums = {
            path: checksum(variable)
            for path, variable in self.variables.items()
            if id(variable) in frozen
        }

    def own_frozen_checksums(self) -> dict[str, int]:
        """Return the checksums of the trained model's frozen weights, without a reference's."""
        own = {id(weight) for weight in self.run.model.trained_model().weights}
        return {
            path: value
            for path, value in self.frozen_checksums.items()
            if id(self.variables[path]) in own
        }

    def capture(self) -> Snapshot:
        """Return the variables, the place in the data, the history and the callbacks' state."""
        run = self.run
        unchanged = {
            path: value
            for path, value in self.frozen_checksums.items()
            if checksum(self.variables[path]) == value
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
            "steps_per_epoch": run.steps_per_epoch,
            "seconds": run.schedule.seconds,
            "history": {"epoch": run.model.history.epoch, "logs": run.model.history.history},
            "callbacks": {name: callback.get_state() for name, callback in callbacks.items()},
        }

    def restore(self, snapshot: Snapshot, file: Path) -> None:
        """Put the run in the state that `capture` returned. `file` is named in errors."""
        run, values = self.run, snapshot["variables"]
        for path, value in values.items():
            if path not in self.variables or tuple(self.variables[path].shape) != value.shape:
                raise InputError(
                    f"{file}: the checkpoint is of another model, since its {path} does not fit; "
                    "delete it to start again"
                )
        with run.model.distribute_strategy.scope():
            for path, value in values.items():
                self.variables[path].assign(value)
        for name, value in snapshot["place"].items():
            setattr(run.state, name, value)
        run.schedule.step = snapshot["step"]
        if snapshot["steps_per_epoch"] != run.steps_per_epoch:
            # This release batches the same texts differently. Go on from as far into the epoch.
            run.state.batch = run.state.batch * run.steps_per_epoch // snapshot["steps_per_epoch"]
            epochs_done = run.state.epoch - run.epochs.start
            run.schedule.step = epochs_done * run.steps_per_epoch + run.state.batch
        run.schedule.seconds = snapshot["seconds"]
        run.model.history.epoch = snapshot["history"]["epoch"]
        run.model.history.history = snapshot["history"]["logs"]
        for name, callback in stateful_callbacks(run.callbacks.callbacks).items():
            if name in snapshot["callbacks"]:
                callback.set_state(snapshot["callbacks"][name])

    def has_frozen_weights_of(self, snapshot: Snapshot) -> bool:
        """Return whether the reference and the reward models are those that a run began with."""
        return snapshot["frozen"].items() <= self.frozen_checksums.items()
