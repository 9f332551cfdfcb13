"""What everything that trains shares: the seed, checkpoints, logs, Ctrl-C and saving."""

import contextlib
import dataclasses
import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseqgen.engine.checkpoints.recipe_checkpoint import Model, RecipeCheckpoint
from tfseqgen.engine.options import CHECKPOINT_SECONDS
from tfseqgen.engine.scalar_logs import ScalarLogs
from tfseqgen.engine.stop_on_interrupt import StopOnInterrupt
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import DivergenceError
from tfseqgen.recipes.outputs import check_outside, paths_in
from tfseqgen.recipes.shared_settings import JobSettings
from tfseqgen.storage import PathLike

# A run may be resumed with these changed, since none has a say in what is learned.
_OUTPUT_SETTINGS = ("out", "export", "beam", "checkpoint", "checkpoint_every", "tensorboard")


@dataclasses.dataclass(frozen=True)
class Saved:
    """Where a model was written, and a sentence or two that say so."""

    model: str | None = None
    export: str | None = None
    message: str = ""


class Job:
    """One run of a recipe. The constructor checks the output folders and sets the seed.

    Args:
        settings: a checkpoint knows its run by those that the user gave. Defaults stay out, so that
            a later release's new ones do not change that.
        inputs: the files that it learns from, by name. A checkpoint knows them by their contents.
        ignored: the names of further settings that a checkpoint does not know its run by.

    Attributes:
        checkpoint: the callback that writes the checkpoints, if there is a folder for them.
        callbacks: those that every `fit` of the run needs.
    """

    def __init__(
        self, settings: JobSettings, inputs: Mapping[str, Any], ignored: Sequence[str] = ()
    ) -> None:
        self._settings = settings
        folder = settings.checkpoint or (settings.out and f"{settings.out}.checkpoint")
        if settings.export:
            others = {"checkpoint": folder, "tensorboard": settings.tensorboard}
            check_outside(settings.export, others)
        keras.utils.set_random_seed(settings.random_seed)

        self._stop = StopOnInterrupt()
        self.callbacks: list[Any] = [self._stop]
        if settings.tensorboard is not None:
            self.callbacks.append(ScalarLogs(settings.tensorboard))
        self.checkpoint = None
        if folder:
            ignored = (*_OUTPUT_SETTINGS, *ignored)
            run = {name: _plain(x) for name, x in settings.given().items() if name not in ignored}
            for name, paths in inputs.items():
                run[name] = [_file_digest(path) for path in paths_in(paths)]
            every = settings.checkpoint_every or CHECKPOINT_SECONDS
            self.checkpoint = RecipeCheckpoint(folder, every=every, run=run)
            self.callbacks.append(self.checkpoint)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C or SIGTERM has ended the training."""
        return self._stop.interrupted

    def new_model(self, factory: Callable[..., Model], *corpora: Any, **settings: Any) -> Model:
        """Return `factory(*corpora, **settings)`, or on resuming the model as the run began it."""
        if self.checkpoint is None:
            return factory(*corpora, **settings)
        return self.checkpoint.new_model(factory, *corpora, **settings)

    def as_stored(self, model: Model, *corpora: Any) -> Model:
        """Return a model that the recipe has loaded, or on resuming one configured as it was.

        `corpora` are the texts that it is to learn from. Call this after the checkpoint's every
        `depends_on`, and not on a model that must learn in place.
        """
        return model if self.checkpoint is None else self.checkpoint.as_stored(model, *corpora)

    def note(self, message: str) -> None:
        """Print a message on standard error, unless the run is silent."""
        if self._settings.verbose:
            print(message, file=sys.stderr)

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Return a block to train and save in, where Ctrl-C ends only the training."""
        try:
            with self._stop:
                yield
        except DivergenceError:
            self._remove_checkpoint()  # It could only lead to the same end.
            raise

    def fit(
        self,
        model: TextModel,
        *data: Any,
        first: Sequence[Any] = (),
        last: Sequence[Any] = (),
        default_limits: Mapping[str, int] | None = None,
        **options: Any,
    ) -> dict[str, list[float]]:
        """Fit a model within the user's limits, and return each log's value in every epoch.

        Args:
            first, last: callbacks to run before and after the job's and the user's.
            default_limits: the `minutes` and `epochs` of a run that was given neither.
        """
        settings = self._settings
        callbacks = [*first, *self.callbacks, *keras.tree.flatten(settings.callbacks), *last]
        options |= settings.given("minutes", "epochs") or default_limits or {}
        return model.fit(*data, callbacks=callbacks, verbose=settings.verbose, **options).history

    def destination(self, path: PathLike) -> str:
        """Return where to write an output: after an interrupt, beside any file that is there."""
        if not (self.interrupted and Path(path).exists()):
            return os.fspath(path)
        whole = Path(path)
        return os.fspath(whole.with_name(f"{whole.stem}.interrupted{whole.suffix}"))

    def save(self, model: TextModel, *, with_export: bool = True, **export_settings: Any) -> Saved:
        """Write `out` and `export`, where they are given."""
        if not all(np.isfinite(weight.numpy()).all() for weight in model.trainable_weights):
            raise DivergenceError(
                "training diverged: the weights are not finite. Nothing was saved"
            )
        settings = self._settings
        out = self.destination(settings.out) if settings.out else None
        export = self.destination(settings.export) if settings.export and with_export else None
        if out:
            model.compile()  # Drops the optimizer's state, which is most of the file.
            model.save(out)
        if export:
            model.export(export, **export_settings)

        sentences = []
        if out and export:
            sentences.append(f"Saved {out} and exported it to {export}.")
        elif out or export:
            sentences.append(f"Saved {out}." if out else f"Exported to {export}.")
        if export and (note := getattr(model, "export_note", "")):
            sentences.append(note)
        for written, wanted in ((out, settings.out), (export, settings.export)):
            if written and written != os.fspath(wanted or ""):
                sentences.append(f"The run was interrupted, so {wanted} stays as it was.")
        return Saved(out, export, " ".join(sentences))

    def finish(self) -> None:
        """Remove the checkpoint, unless the run was interrupted. Call it once all is saved."""
        if not self.interrupted:
            self._remove_checkpoint()
        elif self.checkpoint is not None:
            self.note(f"The same command goes on from {self.checkpoint.folder}.")

    def exit_if_interrupted(self) -> None:
        """Raise `KeyboardInterrupt` if the training was interrupted."""
        if self.interrupted:
            self.finish()
            raise KeyboardInterrupt

    def _remove_checkpoint(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.remove()


def _file_digest(path: PathLike) -> str:
    """Return the SHA-256 of a file's contents."""
    if not Path(path).is_file():  # A pipe can be read only once. What it held is in the data.
        return "a stream"
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
