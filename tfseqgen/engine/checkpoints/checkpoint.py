"""The callback that writes a run's checkpoints, and finds them again."""

import contextlib
import dataclasses
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras
import tqdm

from tfseqgen import storage
from tfseqgen.data.batching import BatchSource
from tfseqgen.engine import workers
from tfseqgen.engine.checkpoints.fingerprints import digest_of_json
from tfseqgen.engine.checkpoints.identity import Identity, identify_inputs, identify_training
from tfseqgen.engine.checkpoints.model_config import Config, config_of, pack_config
from tfseqgen.engine.checkpoints.run_state import RunState
from tfseqgen.engine.checkpoints.snapshot import (
    FORMAT_VERSION,
    Snapshot,
    read_records,
    read_snapshot,
    write_snapshot,
)
from tfseqgen.engine.options import CHECKPOINT_SECONDS
from tfseqgen.engine.run import Run
from tfseqgen.errors import InputError, InputWarning, require_positive
from tfseqgen.migrations.checkpoints import CheckpointMigration
from tfseqgen.storage import digest

_MOST_TIME_WRITING = 0.1


class Checkpoint(keras.callbacks.Callback):
    """Keeps the whole state of a run, so that the same script goes on from where it was stopped.

    That is the weights that are not frozen, optimizers, discriminators, noise, clock, history and
    place in the data, and the state of any callback that has `get_state` and `set_state`. Give one
    `Checkpoint` to each `fit` of a script: those that had ended are restored, and not run again.

    A `fit` with another model, data, limit, learning rate, optimizer, objective, reward or
    reference starts anew, with a warning that says what changed.

    A reward function is known by its name, its code, and the plain data and helper functions that
    it uses. Frozen weights are known by a checksum.

    Args:
        folder: gets a file for each `fit`. Those of other runs are left alone.
        every: seconds between checkpoints, or more if writing would take a tenth of the time.
        run: any further plain data that tells this run from others.
    """

    def __init__(
        self, folder: storage.PathLike, *, every: float = CHECKPOINT_SECONDS, run: Any = None
    ) -> None:
        super().__init__()
        storage.check_writable(folder, folder=True)
        self.folder = Path(folder)
        self.every = require_positive("every", every)
        named = run if isinstance(run, Mapping) else {"run": run}
        self._settings = {str(name): digest_of_json(value) for name, value in named.items()}
        self._migration = CheckpointMigration(run, read_records(self.folder))
        self._files: list[Path] = []  # One for each `fit` so far.
        self._has_started_anew = False
        self._due_time = 0.0

    def remove(self) -> None:
        """Delete this run's files, once its result is safe, and the folder if that empties it."""
        if self._files and workers.is_chief(self.model.distribute_strategy):
            for file in reversed(self._files):
                file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    def set_model(self, model: keras.Model) -> None:
        if not hasattr(model, "frozen_weights"):
            raise InputError("Checkpoint is for tfseqgen's models; Keras has BackupAndRestore")
        super().set_model(model)

    # For the training loop.

    @property
    def is_due(self) -> bool:
        """Whether it is time to write the next checkpoint."""
        return time.monotonic() >= self._due_time

    def before_fit(self, model: keras.Model, given_batches: Callable[[], BatchSource]) -> None:
        """Let an older run's file shape the model, before `fit` adapts that to its data."""
        records = read_records(self.folder, len(self._files) + 1).values()
        self._migration.keep_model(model.trained_model(), records, given_batches)

    def resume(self, run: Run) -> bool:
        """Begin a `fit`, and restore its checkpoint. Return whether there was one."""
        self._migration.release_model(run.model.trained_model())
        self._state = RunState(run)
        earlier_fit = self._files[-1].name if self._files else None
        self._identity = self._identify(run, identify_inputs(self._state, earlier_fit))
        self._packed_config = pack_config(self._model_config(run))
        self._due_time = time.monotonic() + self.every

        number = len(self._files) + 1
        records = read_records(self.folder, number)
        changes = {file: self._changes_since(file, record) for file, record in records.items()}
        stored = next((file for file in changes if not changes[file]), None)
        known_by = [dataclasses.asdict(self._identity), self._state.frozen_checksums]
        name = f"{number}-{digest_of_json(known_by)}.npz"
        self._files.append(stored or self.folder / name)
        if stored:
            self._migration.note_resumed(records[stored])
            if not self._state.has_frozen_weights_of(self.restore()):
                self._migration.warn_of_other_frozen_weights(stored)
            place = "its end" if run.state.is_finished else f"step {run.schedule.step}"
            tqdm.tqdm.write(f"Resumed from {place}, in {stored}.", file=sys.stderr)
        elif changes and not self._has_started_anew:
            self._start_anew(min(changes.values(), key=len))
        if not workers.agree(run.model.distribute_strategy, run.schedule.step):
            raise InputError(f"{self.folder}: every worker must see the same checkpoint there")
        return stored is not None

    def restore(self) -> Snapshot:
        """Put the current `fit` in the state that its file holds, and return that state."""
        snapshot = read_snapshot(self._files[-1])
        if snapshot["format_version"] < FORMAT_VERSION:
            snapshot = self._migration.upgrade(snapshot, self._state)
        self._state.restore(snapshot, self._files[-1])
        return snapshot

    def write(self) -> None:
        """Write the current `fit`'s state. If that fails, warn and let the training go on."""
        start = time.monotonic()
        strategy = self.model.distribute_strategy
        with strategy.scope():
            state = self._state.capture()  # On every worker, since reading a metric takes them all.
        state |= {"identity": dataclasses.asdict(self._identity), "config": self._packed_config}
        state |= self._migration.carried
        try:
            if workers.is_chief(strategy):
                write_snapshot(self._files[-1], state)
        except InputError as error:
            warnings.warn(f"{error}; training goes on", InputWarning, stacklevel=2)
        end = time.monotonic()
        self._due_time = end + max(self.every, (end - start) / _MOST_TIME_WRITING)

    def _identify(self, run: Run, inputs: dict[str, Any]) -> Identity:
        inputs = {**inputs, "the data": digest(run.batches.contents())}
        return Identity(self._settings, inputs, identify_training(run))

    def _model_config(self, run: Run) -> Config | None:
        return config_of(run.model.trained_model())

    def _changes_since(self, file: Path, record: Snapshot) -> list[str]:
        if record["format_version"] == FORMAT_VERSION:
            changes = self._identity.differences(Identity(**record["identity"]))
            if changes or self._state.has_frozen_weights_of(record):
                return changes
            return ["the reference or a reward model, as in a script that sets no seed"]
        return self._migration.differences(file, read_snapshot(file), self._identity, self._state)

    def _start_anew(self, changes: list[str]) -> None:
        self._has_started_anew = True
        warnings.warn(
            f"{self.folder}: holds a run with other settings or data "
            f"(changed: {', '.join(changes)}); this one starts anew",
            InputWarning,
            stacklevel=2,
        )
