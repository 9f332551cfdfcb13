"""What tells one run from another, so that a checkpoint never resumes a stale one."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import keras

from tfseqgen.engine.run import Run

Identity = dict[str, Any]


def digest(parts: Iterable[bytes]) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(part)
    return found.hexdigest()[:16]


def digest_of_json(value: Any) -> str:
    return digest([json.dumps(value, sort_keys=True).encode()])


def identify(
    run: Run, variables: Mapping[str, keras.Variable], frozen_checksums: Mapping[str, int]
) -> Identity:
    """The keys are worded for the message that says what differs."""
    shapes = {path: list(variable.shape) for path, variable in variables.items()}
    frozen = {
        path: checksum
        for path, checksum in frozen_checksums.items()
        if not run.model.is_auxiliary(path)
    }
    validation = run.validation_batches
    return {
        "the model": digest_of_json([type(run.model).__name__, shapes]),
        "the frozen weights": digest_of_json(frozen),
        "the data": digest(run.batches.contents()),
        "the validation data": None if validation is None else digest(validation.contents()),
        "the limits": [run.steps_per_epoch, run.schedule.total_steps, run.schedule.total_seconds],
    }


def differences(first: Identity, second: Identity) -> list[str]:
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]


class FirstFormatNames:
    """The file names of checkpoint format 1, which hash less of the data, and shapes by position.

    Each name also hashes the earlier calls to `fit`.
    """

    def __init__(self, settings: Any) -> None:
        self._digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())

    def name_next(self, run: Run, number: int) -> str:
        shapes = [list(variable.shape) for variable in run.model.variables_by_position()]
        plan = run.batches.plan()
        ends = [
            values.tolist()
            for step in (plan[0], plan[-1])
            for _, values in sorted(run.batches.take(step).items())
        ]
        limits = [run.steps_per_epoch, run.schedule.total_steps, run.schedule.total_seconds]
        identity = [type(run.model).__name__, shapes, len(plan), ends, limits]
        self._digest.update(json.dumps(identity).encode())
        return f"{number}-{self._digest.hexdigest()[:16]}.npz"
