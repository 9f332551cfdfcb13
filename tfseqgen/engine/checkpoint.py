import contextlib
import dataclasses
import hashlib
import json
import sys
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tqdm

from tfseqgen import storage
from tfseqgen.engine import workers
from tfseqgen.engine.snapshot import read_snapshot, write_snapshot
from tfseqgen.errors import InputError, InputWarning, require_positive

if TYPE_CHECKING:
    from tfseqgen.engine.loop import Loop

DEFAULT_SECONDS = 30
_MOST_TIME_WRITING = 0.1


class Checkpoint(keras.callbacks.Callback):
    """Keeps the whole state of a run, so that the same script goes on from where it was stopped.

    That is the weights, optimizers, discriminators, reference copies, noise, clock, history and
    place in the data, and the state of any callback that has `get_state` and `set_state`. Give one
    `Checkpoint` to each `fit` of a script: those that had ended are restored, and not run again.

    Args:
        folder: gets a file for each `fit`. Those of other models, data or limits are left alone.
        every: seconds between checkpoints, or more if writing would take a tenth of the time.
        run: any plain data that tells this run from others, such as its settings.
    """

    def __init__(
        self, folder: storage.PathLike, *, every: float = DEFAULT_SECONDS, run: Any = None
    ) -> None:
        super().__init__()
        storage.check_writable(folder, folder=True)
        self.folder, self.every = Path(folder), require_positive("every", every)
        self._digest = hashlib.sha256(json.dumps(run, sort_keys=True).encode())
        self._paths: list[Path] = []
        self._due = 0.0

    def remove(self) -> None:
        """Delete this run's files, once its result is safe, and the folder if that empties it."""
        if self._paths and workers.is_chief(self.model.distribute_strategy):
            for path in reversed(self._paths):
                path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def set_model(self, model: keras.Model) -> None:
        if not hasattr(model, "state_variables"):
            raise InputError("Checkpoint is for tfseqgen's models; Keras has BackupAndRestore")
        super().set_model(model)

    def resume(self, loop: "Loop") -> None:
        self._digest.update(_identity(loop))
        path = self.folder / f"{len(self._paths) + 1}-{self._digest.hexdigest()[:16]}.npz"
        self._paths.append(path)
        self._due = time.monotonic() + self.every
        if path.exists():
            _restore(loop, read_snapshot(path), path)
            done = "its end" if loop.place.is_finished else f"step {loop.schedule.step}"
            tqdm.tqdm.write(f"Resumed from {done}, in {path}.", file=sys.stderr)
        elif len(self._paths) == 1 and any(self.folder.glob("1-*.npz")):
            message = (
                f"{self.folder}: holds a run with other settings or data; this one starts anew"
            )
            warnings.warn(message, InputWarning, stacklevel=2)
        step = loop.schedule.step
        if sum(workers.highest(loop.model.distribute_strategy, [step, -step])):
            raise InputError(f"{self.folder}: every worker must see the same checkpoint there")

    def write(self, loop: "Loop") -> None:
        start = time.monotonic()
        with (strategy := loop.model.distribute_strategy).scope():
            state = _state(loop)  # On every worker, since reading a metric takes them all.
            try:
                if workers.is_chief(strategy):
                    write_snapshot(self._paths[-1], state)
            except InputError as error:
                warnings.warn(f"{error}; training goes on", InputWarning, stacklevel=2)
        end = time.monotonic()
        self._due = end + max(self.every, (end - start) / _MOST_TIME_WRITING)


def _identity(loop: "Loop") -> bytes:
    batches, schedule = loop.batches, loop.schedule
    shapes = [list(variable.shape) for variable in loop.model.state_variables()]
    plan = batches.plan()
    ends = [
        values.tolist()
        for step in (plan[0], plan[-1])
        for _, values in sorted(batches.take(step).items())
    ]
    limits = [loop.steps_per_epoch, schedule.total_steps, schedule.total_seconds]
    return json.dumps([type(loop.model).__name__, shapes, len(plan), ends, limits]).encode()


def _state(loop: "Loop") -> dict[str, Any]:
    history = loop.model.history
    return {
        "variables": [np.asarray(variable.numpy()) for variable in loop.model.state_variables()],
        "place": dataclasses.asdict(loop.place),
        "step": loop.schedule.step,
        "seconds": loop.schedule.seconds,
        "history": {"epoch": history.epoch, "logs": history.history},
        "callbacks": {name: callback.get_state() for name, callback in _stateful(loop).items()},
    }


def _restore(loop: "Loop", state: dict[str, Any], path: Path) -> None:
    variables, values = loop.model.state_variables(), state["variables"]
    if [tuple(each.shape) for each in variables] != [each.shape for each in values]:
        raise InputError(f"{path}: the checkpoint is of another model; delete it to start again")
    with loop.model.distribute_strategy.scope():
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
    loop.place = dataclasses.replace(loop.place, **state["place"])
    loop.schedule.step, loop.schedule.seconds = state["step"], state["seconds"]
    history = loop.model.history
    history.epoch, history.history = state["history"]["epoch"], state["history"]["logs"]
    for name, callback in _stateful(loop).items():
        if name in state["callbacks"]:
            callback.set_state(state["callbacks"][name])


def _stateful(loop: "Loop") -> dict[str, Any]:
    """By class, and by their order within it."""
    found: dict[str, Any] = {}
    for callback in loop.callbacks.callbacks:
        if hasattr(callback, "get_state"):
            kind = type(callback).__name__
            found[f"{kind} {sum(name.split()[0] == kind for name in found)}"] = callback
    return found
