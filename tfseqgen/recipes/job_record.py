"""The record of a recipe's run: its settings and files, joined with those of its fits."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen.engine.public_names import public_name, public_text
from tfseqgen.engine.records.fits import CollectFits, parent_of, plain_scores, settings_of_model
from tfseqgen.engine.records.record import Data, Parent, RunRecord
from tfseqgen.recipes.reward_names import reward_files
from tfseqgen.recipes.settings import flags_of, type_of
from tfseqgen.recipes.shared_settings import JobSettings
from tfseqgen.storage import PathLike, file_sha256, is_path

_PARENT_SETTINGS = ("start_from", "model")
_NO_SETTINGS = ("seed", "details")  # The seed has a field of its own.
_REWARD_SETTINGS = ("reward", "judge", "validate_by")
_ROLES = {"sources": "source", "targets": "target"}


class JobRecorder:
    """Gathers what a run's record says.

    Args:
        files: those that have been hashed already. Any other that a setting names joins them.
        left_out: the settings that have no say in what is learned.

    Attributes:
        collector: the callback that every `fit` of the run must be given.
    """

    def __init__(
        self, settings: JobSettings, files: Sequence[Data], left_out: Sequence[str]
    ) -> None:
        self.collector = CollectFits()
        self._settings = settings
        self._left_out = {*left_out, *settings.written_paths(), *_PARENT_SETTINGS, *_NO_SETTINGS}
        self._files = [file for file in files if file.role not in _PARENT_SETTINGS]
        for name, path in self._named_files():
            role = _ROLES.get(name, name)
            if role not in {file.role for file in files}:
                self._files.append(file_data(role, path))
        self._parent: Parent | None = None

    def starts_from(self, model: Any) -> None:
        """Note the model that the run begins with, before anything changes it."""
        self._parent = parent_of(model)

    @property
    def learning_rate(self) -> float | None:
        """The peak rate of the last `fit`."""
        fits = self.collector.fits
        return fits[-1].settings["learning_rate"] if fits else self._flags().get("learning_rate")

    def run(
        self,
        model: Any,
        in_force: Mapping[str, Any],
        scores: Mapping[str, Any] | None,
        verdict: str | None,
        *,
        interrupted: bool,
    ) -> RunRecord:
        """Return the record of the run that has made this model."""
        fits = self.collector.fits
        own_fits = [fit for fit in fits if fit.settings["model"] == type(model).__name__]
        last = fits[-1] if fits else RunRecord(command="fit")
        settings = settings_of_model(model)
        if len(fits) == 1:
            settings = {x: y for x, y in last.settings.items() if x != "model"} | settings
        chosen = {name: _public(x) for name, x in in_force.items() if x is not None}
        chosen |= self._flags()
        names = list(self._given_names())
        return RunRecord(
            command=type(self._settings).__name__.removesuffix("Settings").lower(),
            seed=self._settings.random_seed,
            parent=self._parent or (own_fits[0].parent if own_fits else model.record.loaded_from),
            data=tuple(dict.fromkeys([*self._files, *self._texts()])),
            settings=chosen | {name: x for name, x in settings.items() if name not in chosen},
            stages=tuple(fit.settings for fit in fits) if len(fits) > 1 else (),
            scores=plain_scores(scores or last.scores, lambda name: public_text(name, names)),
            verdict=None if verdict is None else public_text(verdict, names),
            interrupted=interrupted,
        )

    def _named_files(self) -> Iterator[tuple[str, PathLike]]:
        """Yield each file of data, or of a reward, with the setting that names it."""
        flags = flags_of(self._settings)
        for name, value in self._settings.given().items():
            if name in _REWARD_SETTINGS:
                yield from ((f"{name} file", path) for path in reward_files(value))
            elif name not in self._left_out and flags[name].metavar in ("FILE", "TABLE"):
                yield from [(name, value)] if is_path(value) else []

    def _texts(self) -> Iterator[Data]:
        fits = self.collector.fits
        for number, fit in enumerate(fits, 1):
            stage = f" in stage {number}" if len(fits) > 1 else ""
            yield from (dataclasses.replace(data, role=data.role + stage) for data in fit.data)

    def _flags(self) -> dict[str, Any]:
        """Return the settings that the user gave, less the data and any texts in memory."""
        types = {field.name: type_of(field)[0] for field in dataclasses.fields(self._settings)}
        skipped = {*self._left_out, *_ROLES, *(file.role for file in self._files)}
        flags = {}
        for name, value in self._settings.given().items():
            if name.endswith("column"):
                flags[name] = str(value)
            elif name not in skipped and (types[name] == list[str] or _is_scalar(value)):
                flags[name] = _public(value)
        return flags

    def _given_names(self) -> Iterator[str]:
        """Yield the paths and rewards that a verdict or the name of a score may quote."""
        for field in dataclasses.fields(self._settings):
            value = getattr(self._settings, field.name)
            is_list = type_of(field)[0] == list[str] and isinstance(value, list | tuple)
            for name in map(str, filter(is_path, value if is_list else [value])):
                yield from (name, name.partition("=")[0])


def file_data(role: str, path: PathLike) -> Data:
    """Return a file's name and hash. A pipe has no hash, since it can be read only once."""
    return Data(role, public_name(str(path)), file_sha256(path) if Path(path).is_file() else None)


def _is_scalar(value: Any) -> bool:
    return is_path(value) or isinstance(value, int | float | np.generic)


def _public(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_public, value))
    if is_path(value):
        return public_name(str(value))
    if _is_scalar(value):
        return value.item() if isinstance(value, np.generic) else value
    return public_name(getattr(value, "__name__", type(value).__name__))
