"""The record of one call to `fit`."""

import dataclasses
import hashlib
import itertools
import json
import math
import numbers
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples
from tfseqgen.engine import keras_hooks
from tfseqgen.engine.checkpoints.fingerprints import settings_of
from tfseqgen.engine.checkpoints.model_config import config_of
from tfseqgen.engine.model_settings import model_settings
from tfseqgen.engine.public_names import public_name
from tfseqgen.engine.records.record import Data, Parent, RunRecord
from tfseqgen.engine.run import Run, is_interrupted

_NAME = re.compile(r"[\w.:/\\@=+-]{1,300}")
_MOST_LISTED = 10
_MOST_DEPTH = 4
_TEXTS_AT_ONCE = 4096


class CollectFits(keras.callbacks.Callback):
    """Takes the record of each `fit` in place of its model, for a recipe to join into one run."""

    def __init__(self) -> None:
        super().__init__()
        self.fits: list[RunRecord] = []


class FitRecorder:
    """Notes the parent and the data before a `fit` changes the model, and the rest as it ends."""

    def __init__(
        self, model: Any, examples: Examples, validation: Examples | None, callbacks: list[Any]
    ) -> None:
        self._model = model.trained_model()
        self._collector = next((x for x in callbacks if isinstance(x, CollectFits)), None)
        record = self._model.record
        self._parent = record.loaded_from
        if self._parent is None and not record.runs and _pretrained_name(self._model):
            self._parent = parent_of(self._model)
        given = {"training": examples, "validation": validation}
        self._data = tuple(_data(role, x) for role, x in given.items() if x is not None)
        self._settings: dict[str, Any] = {}

    def begin(self, trainee: Any, **limits: Any) -> None:
        """Note the settings, once every default is settled and before a callback changes one."""
        optimizer = getattr(trainee.optimizer, "inner_optimizer", trainee.optimizer)
        rate = optimizer.get_config()["learning_rate"]
        self._settings = {
            "optimizer": type(optimizer).__name__,
            # Without the noise of float32.
            "learning_rate": float(f"{rate:.6g}") if isinstance(rate, float) else _describe(rate),
            **{name: _describe(value) for name, value in limits.items() if value is not None},
            "micro_batches": trainee.micro_batches,
            **dict(_loss_settings(trainee)),
        }

    def end(self, run: Run, *, interrupted: bool = False) -> None:
        """Add the `fit` to its model's record, or hand it to the recipe that it is a part of."""
        progress = {"steps": run.schedule.step, "epochs_run": run.state.epoch - run.epochs.start}
        fit = RunRecord(
            command="fit",
            seed=keras_hooks.global_seed(),
            parent=self._parent,
            data=self._data,
            settings=self._settings | progress,
            scores={"last epoch": plain_scores(run.state.logs)},
            interrupted=interrupted or is_interrupted(run.callbacks.callbacks),
        )
        if self._collector is None:
            settings = fit.settings | settings_of_model(self._model)
            fit = dataclasses.replace(fit, settings=settings)
            self._model.record = self._model.record.with_run(fit)
        else:
            settings = {"model": type(self._model).__name__, **fit.settings}
            self._collector.fits.append(dataclasses.replace(fit, settings=settings))


def parent_of(model: Any) -> Parent:
    """Return the name and the hash by which a run that begins with this model knows it."""
    if model.record.loaded_from is not None:
        return model.record.loaded_from
    name = None if model.record.runs else _pretrained_name(model)
    weights = [*model.frozen_weights(), *model.trainable_weights]
    if name and getattr(model.backbone, "lora_rank", None):  # New adapters are random.
        weights = model.frozen_weights()
    digests = sorted(hashlib.sha256(x.numpy().tobytes()).digest() for x in weights)
    return Parent(name, hashlib.sha256(b"".join(digests)).hexdigest(), "weights")


def settings_of_model(model: keras.Model) -> dict[str, Any]:
    """Return a model's sizes and switches, or none if it has a part that cannot be saved."""
    config = config_of(model)
    return {} if config is None else model_settings(config)


def plain_scores(scores: Mapping[str, Any], rename: Callable[[str], str] = str) -> dict[str, Any]:
    """Return the finite numbers of a mapping, and of the mappings in it, as JSON can hold them."""
    plain: dict[str, Any] = {}
    for name, value in scores.items():
        if isinstance(value, Mapping):
            plain[rename(str(name))] = plain_scores(value, rename)
        elif isinstance(value, numbers.Real) and math.isfinite(value):
            plain[rename(str(name))] = _describe(value)
    return plain


def _pretrained_name(model: Any) -> str | None:
    return public_name(getattr(getattr(model, "backbone", None), "origin", "")) or None


def _data(role: str, examples: Examples) -> Data:
    sha256 = hashlib.sha256()
    own_contents = getattr(examples, "contents", None)  # Running text is kept only as ids.
    for part in own_contents() if own_contents else _contents(vars(examples)):
        sha256.update(part)
    corpora = getattr(examples, "corpora", None)
    count = sum(map(len, corpora.values())) if corpora else len(examples)
    return Data(role, sha256=sha256.hexdigest(), examples=count or None)


def _contents(columns: Mapping[str, Any]) -> Iterator[bytes]:
    for name, column in columns.items():
        if isinstance(column, Mapping):
            yield from _contents(column)
        elif name != "records" and hasattr(column, "__iter__"):
            yield name.encode()
            items = iter(column)
            while block := list(itertools.islice(items, _TEXTS_AT_ONCE)):
                yield json.dumps(block, default=str).encode()


def _loss_settings(trainee: Any) -> Iterator[tuple[str, Any]]:
    objectives = getattr(trainee, "objectives", ())
    if objectives:
        yield "objectives", [type(objective).__name__ for objective in objectives]
        yield "sampling_seed", trainee.seed
    for words, values in trainee.loss_settings().items():
        kind, _, name = words.partition("'s ")
        described = [_describe(value) for value in values if value is not None]
        if name not in ("", "name", "trainable", "dtype") and described:
            yield f"{kind}.{name}", described[0] if len(described) == 1 else described


def _describe(value: Any, depth: int = _MOST_DEPTH) -> Any:
    """Return a setting as a number or a name. A reward's texts and tables may be data: they go."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str | os.PathLike):
        text = str(value)
        is_name = isinstance(value, os.PathLike) or _NAME.fullmatch(text)
        return public_name(text) if is_name else "a text"
    is_short_list = isinstance(value, list | tuple) and len(value) <= _MOST_LISTED
    if is_short_list and depth and not any(isinstance(item, str) for item in value):
        return [_describe(item, depth - 1) for item in value]
    if isinstance(value, Mapping) and "class_name" in value:
        return str(value["class_name"])
    if isinstance(value, Mapping | list | tuple | set | frozenset | np.ndarray):
        return "a collection"
    if isinstance(value, keras.Model) or not depth:
        return type(value).__name__
    if hasattr(value, "__name__"):
        return public_name(str(value.__name__))
    settings = {name: _describe(x, depth - 1) for name, x in settings_of(value).items()}
    arguments = ", ".join(f"{name}={x}" for name, x in settings.items() if x is not None)
    return f"{type(value).__name__}({arguments})"
