import contextlib
import sys
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tqdm

from tfseqgen import storage
from tfseqgen.engine import workers
from tfseqgen.engine.options import CHECKPOINT_SECONDS
from tfseqgen.engine.run import Run
from tfseqgen.engine.run_identity import (
    FirstFormatNames,
    Identity,
    differences,
    digest_of_json,
    identify,
)
from tfseqgen.engine.run_state import RunState
from tfseqgen.engine.snapshot import read_identity, read_snapshot, write_snapshot
from tfseqgen.errors import InputError, InputWarning, require_positive

_MOST_TIME_WRITING = 0.1


class Checkpoint(keras.callbacks.Callback):
    """Keeps the whole state of a run, so that the same script goes on from where it was stopped.

    That is the weights that are not frozen, optimizers, discriminators, noise, clock, history and
    place in the data, and the state of any callback that has `get_state` and `set_state`. Give one
    `Checkpoint` to each `fit` of a script: those that had ended are restored, and not run again.

    Args:
        folder: gets a file for each `fit`. Those of other models, data or limits are left alone.
        every: seconds between checkpoints, or more if writing would take a tenth of the time.
        run: any plain data that tells this run from others, such as its settings.
    """

    def __init__(
        self, folder: storage.PathLike, *, every: float = CHECKPOINT_SECONDS, run: Any = None
    ) -> None:
        super().__init__()
        storage.check_writable(folder, folder=True)
        self.folder = Path(folder)
        self.every = require_positive("every", every)
        # More can be added to these before the first `fit`.
        self.settings: Identity = _as_identity(run)
        self._first_format = FirstFormatNames(run) if any(self.folder.glob("*.npz")) else None
        self._paths: list[Path] = []  # One for each `fit` so far.
        self._first_format_paths: dict[Path, Path] = {}
        self._has_started_anew = False
        self._due = 0.0

    def remove(self) -> None:
        """Delete this run's files, once its result is safe, and the folder if that empties it."""
        if self._paths and workers.is_chief(self.model.distribute_strategy):
            for path in reversed(self._paths):
                path.unlink(missing_ok=True)
                self._remove_first_format(path)
            with contextlib.suppress(OSError):
                self.folder.rmdir()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @property
    def holds_first_format(self) -> bool:
        """Those files have no identity in them."""
        return any(read_identity(path) is None for path in self.folder.glob("*.npz"))

    def holds_run_without(self, setting: str) -> bool:
        """Whether this run has a file from before `setting` was part of its identity."""
        identities = map(read_identity, self.folder.glob("*.npz"))
        return any(
            found is None or (setting not in found and self.settings.items() <= found.items())
            for found in identities
        )

    def set_model(self, model: keras.Model) -> None:
        if not hasattr(model, "frozen_weights"):
            raise InputError("Checkpoint is for tfseqgen's models; Keras has BackupAndRestore")
        super().set_model(model)

    def resume(self, run: Run) -> bool:
        """Begin a `fit`. Returns whether it had a checkpoint, which is then restored."""
        self._state = RunState(run)
        self._identity = {
            **self.settings,
            **identify(run, self._state.variables, self._state.frozen_checksums),
            "an earlier fit": self._paths[-1].name if self._paths else None,
        }
        number = len(self._paths) + 1
        self._paths.append(self.folder / f"{number}-{digest_of_json(self._identity)}.npz")
        if self._first_format is not None:
            name = self._first_format.name_next(run, number)
            self._first_format_paths[self._paths[-1]] = self.folder / name
        self._due = time.monotonic() + self.every

        path = self._stored_path()
        if path is None:
            self._warn_of_other_run(number)
        else:
            snapshot = read_snapshot(path)
            self._state.restore(snapshot, path)
            self._state.warn_of_other_frozen_weights(snapshot, path)
            done = "its end" if run.state.is_finished else f"step {run.schedule.step}"
            tqdm.tqdm.write(f"Resumed from {done}, in {path}.", file=sys.stderr)
        if not workers.agree(run.model.distribute_strategy, run.schedule.step):
            raise InputError(f"{self.folder}: every worker must see the same checkpoint there")
        return path is not None

    def restore_again(self) -> None:
        """Undo what the callbacks have done since `resume`."""
        if (path := self._stored_path()) is not None:
            self._state.restore(read_snapshot(path), path)

    def write(self) -> None:
        start = time.monotonic()
        strategy = self.model.distribute_strategy
        with strategy.scope():
            state = self._state.capture()  # On every worker, since reading a metric takes them all.
            try:
                if workers.is_chief(strategy):
                    write_snapshot(self._paths[-1], {"identity": self._identity, **state})
                    self._remove_first_format(self._paths[-1])
            except InputError as error:
                warnings.warn(f"{error}; training goes on", InputWarning, stacklevel=2)
        end = time.monotonic()
        self._due = end + max(self.every, (end - start) / _MOST_TIME_WRITING)

    def _stored_path(self) -> Path | None:
        for path in (self._paths[-1], self._first_format_paths.get(self._paths[-1])):
            if path is not None and path.exists():
                return path
        return None

    def _remove_first_format(self, path: Path) -> None:
        if path in self._first_format_paths:
            self._first_format_paths[path].unlink(missing_ok=True)

    def _warn_of_other_run(self, number: int) -> None:
        others = list(self.folder.glob(f"{number}-*.npz"))
        if self._has_started_anew or not others:
            return
        self._has_started_anew = True
        identities = filter(None, map(read_identity, others))
        nearest = min((differences(self._identity, x) for x in identities), key=len, default=[])
        reason = f" (changed: {', '.join(nearest)})" if nearest else ""
        warnings.warn(
            f"{self.folder}: holds a run with other settings or data{reason}; this one starts anew",
            InputWarning,
            stacklevel=2,
        )


def _as_identity(run: Any) -> Identity:
    named = run if isinstance(run, Mapping) else {"run": run}
    return {str(name): digest_of_json(value) for name, value in named.items()}
