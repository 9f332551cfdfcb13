"""What everything that trains shares: the seed, checkpoints, logs, Ctrl-C, records and saving."""

import contextlib
import dataclasses
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseqgen import storage
from tfseqgen.engine.checkpoints.fingerprints import digest_of_json
from tfseqgen.engine.checkpoints.recipe_checkpoint import Model, RecipeCheckpoint
from tfseqgen.engine.checkpoints.snapshot import read_records
from tfseqgen.engine.options import CHECKPOINT_SECONDS
from tfseqgen.engine.records.record import Data
from tfseqgen.engine.scalar_logs import ScalarLogs
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import DivergenceError
from tfseqgen.migrations.checkpoints import holds_older_run
from tfseqgen.recipes.job_interrupts import JobInterrupts, Value
from tfseqgen.recipes.job_record import JobRecorder, file_data
from tfseqgen.recipes.outputs import check_outside, holds_files, paths_in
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
    reward_model: str | None = None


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
        folder = _checkpoint_folder(settings)
        if settings.export:
            others = {"checkpoint": folder, "tensorboard": settings.tensorboard}
            check_outside(settings.export, others)
        keras.utils.set_random_seed(settings.random_seed)

        for name, path in settings.written_paths().items():
            if name in ("out", "reward_out") and Path(path).is_file():
                previous = storage.previous_path(path)
                self.note(f"{path} exists. Once it is replaced, it is kept as {previous}.")
            elif Path(path).is_file() or holds_files(path):
                self.note(f"{path} exists, and this run replaces it.")

        files = _files(inputs)
        self._recorder = JobRecorder(settings, files, _OUTPUT_SETTINGS)
        self._stop = JobInterrupts()
        self.callbacks: list[Any] = [self._stop, self._recorder.collector]
        if settings.tensorboard is not None:
            self.callbacks.append(ScalarLogs(settings.tensorboard))
        self._reward_model: str | None = None
        self._reward_model_kind = ""
        self.checkpoint = None
        if folder:
            run = _run_settings(settings, inputs, ignored, files)
            every = settings.checkpoint_every or CHECKPOINT_SECONDS
            self.checkpoint = RecipeCheckpoint(folder, every=every, run=run)
            self.callbacks.append(self.checkpoint)

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C or SIGTERM has ended the training."""
        return self._stop.interrupted

    def starts_from(self, model: TextModel) -> None:
        """Note the run's parent for the record. Call it before anything changes that model."""
        self._recorder.starts_from(model)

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
        """Return a block to train and save in, where Ctrl-C ends only the training.

        Before the first step has ended there is nothing to save, and Ctrl-C acts as usual.
        """
        try:
            yield
        except DivergenceError:
            self._remove_checkpoint()  # It could only lead to the same end.
            raise
        finally:
            self._stop.release()

    def unless_interrupted(self, work: Callable[[], Value]) -> Value | None:
        """Return `work()`, or None if the run is interrupted before or during it.

        This is for the scoring between training and saving, inside `training`. The work is cut off
        anywhere, so it must not leave other weights in the model meanwhile.
        """
        return self._stop.unless_interrupted(work)

    def fit(
        self,
        model: TextModel,
        *data: Any,
        first: Sequence[Any] = (),
        last: Sequence[Any] = (),
        default_limits: Mapping[str, int] | None = None,
        time_share: float = 1.0,
        **options: Any,
    ) -> dict[str, list[float]]:
        """Fit a model within the user's limits, and return each log's value in every epoch.

        Args:
            first, last: callbacks to run before and after the job's and the user's.
            default_limits: the `minutes` and `epochs` of a run that was given neither.
            time_share: the share of the run's minutes that this fit may take.
        """
        settings = self._settings
        callbacks = [*first, *self.callbacks, *keras.tree.flatten(settings.callbacks), *last]
        options |= settings.given("minutes", "epochs") or default_limits or {}
        if "minutes" in options:
            options["minutes"] *= time_share
        return model.fit(*data, callbacks=callbacks, verbose=settings.verbose, **options).history

    def destination(self, path: PathLike) -> str:
        """Return where to write an output: after an interrupt, beside any file that is there."""
        if not (self.interrupted and Path(path).exists()):
            return os.fspath(path)
        whole = Path(path)
        return os.fspath(whole.with_name(f"{whole.stem}.interrupted{whole.suffix}"))

    def save(
        self,
        model: TextModel,
        *,
        in_force: Mapping[str, Any] | None = None,
        scores: Mapping[str, Any] | None = None,
        verdict: str | None = None,
        with_export: bool = True,
        **export_settings: Any,
    ) -> Saved:
        """Add the run to the model's record, and write `out` and `export` where they are given.

        Args:
            in_force: the recipe's own defaults. The flags and each `fit`'s settings are known.
            scores: numbers by name, or groups of them. By default they are the last epoch's logs.
            verdict: the sentence that the run opens with.
        """
        if not all(np.isfinite(weight.numpy()).all() for weight in model.trainable_weights):
            raise DivergenceError(
                "training diverged: the weights are not finite. Nothing was saved"
            )
        recorder, settings = self._recorder, self._settings
        run = recorder.run(model, in_force or {}, scores, verdict, interrupted=self.interrupted)
        model.record = model.record.with_run(run)

        out = export = None
        sentences: list[str] = []
        if settings.out:
            out = self._write_model(model, settings.out, sentences)
        if settings.export and with_export:
            export = self._write_export(model, settings.export, export_settings, sentences)
        if out and export:
            sentences.insert(0, f"Saved {out} and exported it to {export}.")
        elif out or export:
            sentences.insert(0, f"Saved {out}." if out else f"Exported to {export}.")
        if self._reward_model:
            sentences.append(f"The {self._reward_model_kind} is in {self._reward_model}.")
        return Saved(out, export, " ".join(sentences), self._reward_model)

    def save_reward_model(self, model: keras.Model, path: PathLike) -> None:
        """Write a network that the run has fitted to judge its outputs."""
        with storage.keeping_previous(path):
            model.save(path)
        self._reward_model = os.fspath(path)
        self._reward_model_kind = re.sub(r"\B(?=[A-Z])", " ", type(model).__name__).lower()

    def finish(self) -> None:
        """Remove the checkpoint, unless the run was interrupted. Call it once all is saved."""
        if not self.interrupted:
            self._remove_checkpoint()
        elif self.checkpoint is not None:
            self.note(f"The same command goes on from {self.checkpoint.folder}.")

    def exit_if_interrupted(self) -> None:
        """Raise `KeyboardInterrupt` if the run was interrupted. Call it with nothing unsaved."""
        self._stop.release()
        if self.interrupted:
            self.finish()
            raise KeyboardInterrupt

    def _write_model(self, model: TextModel, wanted: PathLike, sentences: list[str]) -> str:
        """Save the model, add to the sentences what became of an earlier one, and say where."""
        out = self.destination(wanted)
        if Path(out).is_file():
            sentences.append(f"The one that it replaces is now {storage.previous_path(out)}.")
        if out != os.fspath(wanted):
            sentences.append(_stays(wanted))
        model.forget_optimizer_state(self._recorder.learning_rate)
        with storage.keeping_previous(out):
            model.save(out)
        return out

    def _write_export(
        self, model: TextModel, wanted: PathLike, options: Mapping[str, Any], sentences: list[str]
    ) -> str | None:
        """Export the model, and return the folder. That takes long, so an interrupt ends it."""
        folder = self.destination(wanted)

        def export() -> str:
            model.export(folder, **options)
            return folder

        if not self._settings.out:  # Nothing else would hold the weights.
            export()
        elif self.unless_interrupted(export) is None:
            sentences.append(f"It was not exported to {wanted}, since the run was interrupted.")
            return None
        if note := getattr(model, "export_note", ""):
            sentences.append(note)
        if folder != os.fspath(wanted):
            sentences.append(_stays(wanted))
        return folder

    def _remove_checkpoint(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.remove()


def resumes_older_run(
    settings: JobSettings, inputs: Mapping[str, Any], ignored: Sequence[str] = ()
) -> bool:
    """Return whether a `Job` with these arguments would go on with a run of an older format."""
    folder = _checkpoint_folder(settings)
    if not (folder and (records := read_records(Path(folder)))):
        return False
    run = _run_settings(settings, inputs, ignored, _files(inputs))
    return holds_older_run(records.values(), {x: digest_of_json(run[x]) for x in run})


def _checkpoint_folder(settings: JobSettings) -> PathLike | None:
    return settings.checkpoint or (settings.out and f"{settings.out}.checkpoint")


def _run_settings(
    settings: JobSettings, inputs: Mapping[str, Any], ignored: Sequence[str], files: list[Data]
) -> dict[str, Any]:
    """Return what a checkpoint knows its run by."""
    ignored = (*_OUTPUT_SETTINGS, *ignored)
    run = {name: _plain(x) for name, x in settings.given().items() if name not in ignored}
    for name in inputs:
        run[name] = [file.sha256 or "a stream" for file in files if file.role == name]
    return run


def _files(inputs: Mapping[str, Any]) -> list[Data]:
    return [file_data(name, path) for name, paths in inputs.items() for path in paths_in(paths)]


def _stays(path: PathLike) -> str:
    return f"The run was interrupted, so {path} stays as it was."


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.item() if isinstance(value, np.generic) else value
