"""What tells one run from another, so that a checkpoint never resumes a stale one."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from tfseqgen.engine.checkpoints.fingerprints import (
    digest_of_json,
    fingerprint,
    settings_of,
)
from tfseqgen.engine.checkpoints.model_config import config_of
from tfseqgen.engine.checkpoints.run_state import RunState
from tfseqgen.engine.model_settings import model_settings
from tfseqgen.engine.run import Run
from tfseqgen.storage import digest


@dataclasses.dataclass(frozen=True)
class Identity:
    """Digests of what defines one `fit`, under the words that name a change to the user.

    Attributes:
        settings: what the caller has named, such as a command's flags.
        inputs: the model, the data and the `fit` that came before.
        training: the model's settings, the limits, the optimizer and the objectives. An entry that
            only one of two runs has is no difference, so that a release may add a setting.
    """

    settings: dict[str, Any]
    inputs: dict[str, Any]
    training: dict[str, Any]

    def differences(self, other: Self) -> list[str]:
        """Return the names of the entries in which two runs differ."""
        names = [
            *_changed(self.settings, other.settings),
            *_changed(self.inputs, other.inputs),
            *_changed(other.training | self.training, self.training | other.training),
        ]
        return list(dict.fromkeys(names))


def identify_inputs(state: RunState, earlier_fit: str | None) -> dict[str, Any]:
    """Return the digests of a run's model and validation data, and the `fit` before it."""
    run, validation = state.run, state.run.validation_batches
    shapes = sorted(list(weight.shape) for weight in run.model.trainable_weights)
    return {
        "the model": digest_of_json([type(run.model).__name__, shapes]),
        "the frozen weights": digest_of_json(sorted(state.own_frozen_checksums().values())),
        "the validation data": None if validation is None else digest(validation.contents()),
        "an earlier fit": earlier_fit,
    }


def identify_training(run: Run) -> dict[str, Any]:
    """Return the digests of a run's limits, optimizer and objectives, and its model's switches."""
    config = config_of(run.model.trained_model())
    of_model = {} if config is None else model_settings(config)
    optimizer = getattr(run.model.optimizer, "inner_optimizer", run.model.optimizer)
    settings = settings_of(optimizer)
    rate = settings.pop("learning_rate")
    return {
        **{f"the model's {name}": value for name, value in of_model.items()},
        "the limits": run.limits,
        "the learning rate": fingerprint(rate),
        "the optimizer": fingerprint([type(optimizer), settings, run.model.plans_rate]),
        **{name: fingerprint(value) for name, value in run.model.loss_settings().items()},
    }


def _changed(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    return [name for name in {**first, **second} if first.get(name) != second.get(name)]
