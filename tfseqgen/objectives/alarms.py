"""The watch, while a model trains, for the known ways in which tuning goes wrong."""

import collections
import math
import warnings
from collections.abc import Sequence
from typing import Any

import keras

from tfseqgen import samplers
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.engine.keep_best import assign_trained, trained_values, weight_sums
from tfseqgen.errors import InputError, InputWarning, LostTextWarning, require_choice, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.collapse import Symptom, symptoms_of
from tfseqgen.objectives.options import ALARMS
from tfseqgen.ops.graphs import eagerly

_PROBES = 64
_FEWEST_SAMPLES = 16
_MOST_INPUTS_READ = 50_000
_COLLAPSED_SHARE = 0.8
_SILENT_SHARE = 0.5  # Of empty outputs, from a model that used to answer.
# A model is healthy if each symptom's share is low, or not far above what it was at the start.
_HEALTHY_SHARE = 0.4
_HEALTHY_RISE = 0.2
_PERFECT_ACCURACY = 0.99
_RUNAWAY_NATS = 10.0
_RUNAWAY_NATS_PER_TOKEN = 1.0


class TrainingWarning(InputWarning):
    """Training is going wrong in a known way."""


class Alarms(keras.callbacks.Callback):
    """Warns, once each and with the likely cure, of the ways in which tuning goes wrong.

    A `Trainer` has one by default. The alarms are "one_output", "nothing", "copy", "runaway" and
    "discriminator". All but the last are collapses: a trained model that did not begin that way
    gets its last healthy weights back, and the run ends.

    Healthy weights are those of the last check at which the shares of equal, empty and copied
    outputs were each under 40%, or within 20 points of the start's.

    Args:
        prompts: to draw samples for; by default, some of the training inputs.
        to: the domain to draw them in, for a model that has several.
        max_length: a limit on their tokens.
        every: steps between checks. There is one more at the end.
        ignore: names of alarms that do not apply, such as "copy" for a spelling corrector.

    Attributes:
        raised: the messages, by the alarms' names.
        went_back_to: after a collapse, the step whose weights were restored. The start is 0.
    """

    def __init__(
        self,
        prompts: Texts | None = None,
        *,
        to: str | None = None,
        max_length: int | None = None,
        every: int = 50,
        ignore: tuple[str, ...] = (),
    ) -> None:
        super().__init__()
        self.to = to
        self.max_length = max_length
        self.every = require_count("every", every)
        names = [ignore] if isinstance(ignore, str) else ignore
        self.ignore = {require_choice("ignore", name, ALARMS) for name in names}
        self.raised: dict[str, str] = {}
        self.went_back_to: int | None = None
        self._given = None if prompts is None else as_texts(prompts, "prompts")
        self._prompts: list[str] = []
        self.set_inputs([])

    def set_inputs(self, inputs: Sequence[str]) -> None:
        """Choose the prompts. `fit` calls this with its sources: none, for plain texts."""
        some = self._given or inputs[:: max(1, len(inputs) // _MOST_INPUTS_READ)]
        distinct = [text for text in dict.fromkeys(some) if text.strip()]
        self._prompts = distinct[:: max(1, len(distinct) // _PROBES)][:_PROBES]

    def on_train_begin(self, logs: Any = None) -> None:
        self._generator: Any = getattr(self.model, "model", self.model)
        if not isinstance(self._generator, Generator):
            raise InputError("Alarms watches a generator or a Trainer")
        self.raised, self.went_back_to = {}, None
        self._steps = self._window_steps = self._healthy_step = 0
        # A new model has nothing to go back to, and may well pass through these faults.
        self._start = trained_values(self._generator) if self._generator.backbone.is_trained else []
        self._healthy, self._start_sums = self._start, weight_sums(self._generator)
        self._start_symptoms: dict[str, Symptom] | None = None
        self._trained_sums: list[float] | None = None
        self._window: collections.Counter[str] = collections.Counter()
        self._windows: list[dict[str, float]] = []

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch_sums: dict[str, float] = {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # Keras logs means since the epoch began, which would hide a late turn for the worse.
        sums = {name: float(mean) * (batch + 1) for name, mean in logs.items()}
        # A resumed run starts within an epoch.
        before = self._epoch_sums or {name: float(mean) * batch for name, mean in logs.items()}
        self._window.update({name: sums[name] - before[name] for name in sums})
        self._window_steps += 1
        self._epoch_sums = sums
        self._steps += 1
        if self._steps % self.every == 0:
            self._check()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._trained_sums = weight_sums(self._generator)

    def on_train_end(self, logs: Any = None) -> None:
        sums = weight_sums(self._generator)
        if self.went_back_to is not None:
            # The best epoch by the reward may be one that was already giving way.
            if sums != self._start_sums:
                assign_trained(self._generator, self._healthy)
        elif self._trained_sums not in (None, sums):
            # A callback has put other weights in place, of which the logs say nothing.
            self._check_weights({})
        elif self._window_steps:
            self._check()

    def get_state(self) -> dict[str, Any]:
        return {
            "raised": self.raised,
            "steps": self._steps,
            "windows": self._windows,
            "went_back_to": self.went_back_to,
            "healthy_step": self._healthy_step,
            "healthy": self._healthy if self._healthy_step else [],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.raised, self._steps, self._windows = state["raised"], state["steps"], state["windows"]
        self.went_back_to, self._healthy_step = state["went_back_to"], state["healthy_step"]
        self._healthy = state["healthy"] or self._start

    def _check(self) -> None:
        self._windows.append({x: y / self._window_steps for x, y in self._window.items()})
        if self._window_steps >= self.every / 2:  # A few steps' accuracy may be perfect by chance.
            self._check_discriminator()
        self._window, self._window_steps = collections.Counter(), 0
        self._check_weights(self._check_kl())

    def _check_discriminator(self) -> None:
        if (accuracy := self._windows[-1].get("discriminator_accuracy", 0)) >= _PERFECT_ACCURACY:
            symptom = f"the discriminator is right {min(accuracy, 1):.0%} of the time"
            self._raise("discriminator", f"{symptom}, and so has little to teach")

    def _check_kl(self) -> dict[str, str]:
        """Return a runaway KL as a collapse, unless the run has reason to go so far."""
        now = self._windows[-1]
        if "runaway" in self.ignore or not {"kl", "length"} <= set(now):
            return {}
        before = self._windows[-2]["kl"] if len(self._windows) > 1 else 0.0
        if now["kl"] <= max(_RUNAWAY_NATS, _RUNAWAY_NATS_PER_TOKEN * now["length"], before):
            return {}
        symptom = f"the KL runs away ({now['kl']:.0f} nats)"
        symptom += ", so the model may be gaming its reward or decaying"
        is_held_by_kl = getattr(self.model, "is_held_by_kl", False)
        if is_held_by_kl and now["kl"] > 2 * self.model.settings.get("kl_target", 0):
            return {"runaway": symptom}
        self._raise("runaway", symptom)
        return {}

    def _check_weights(self, collapses: dict[str, str]) -> None:
        """Look at the model's samples, and keep its weights as healthy or undo a collapse."""
        is_healthy = True
        for name, (share, description) in self._symptoms().items():
            has_grown = share > _HEALTHY_SHARE and self._has_grown(name, share)
            is_healthy &= not has_grown
            if has_grown and share >= (_SILENT_SHARE if name == "nothing" else _COLLAPSED_SHARE):
                collapses = {**collapses, name: description}
            elif share >= _COLLAPSED_SHARE:
                self._raise(name, description)
        outcome = ""
        if self._start and collapses:
            assign_trained(self._generator, self._healthy)
            self.went_back_to, self.model.stop_training = self._healthy_step, True
            when = f"step {self._healthy_step}" if self._healthy_step else "the start"
            outcome = f". The run has ended, and gone back to the weights of {when}"
        elif self._start and is_healthy:
            self._healthy, self._healthy_step = trained_values(self._generator), self._steps
        for name, description in collapses.items():
            self._raise(name, description, outcome)

    def _has_grown(self, name: str, share: float) -> bool:
        """Return whether a symptom is well above the start's. That is measured only if needed."""
        if not self._start:
            return False
        if self._start_symptoms is None:
            current = trained_values(self._generator)
            assign_trained(self._generator, self._start)
            try:
                self._start_symptoms = self._symptoms()
            finally:
                assign_trained(self._generator, current)
        return share > self._start_symptoms.get(name, Symptom(0, "")).share + _HEALTHY_RISE

    def _symptoms(self) -> dict[str, Symptom]:
        if self.ignore >= {"one_output", "nothing", "copy"}:
            return {}
        prompts = self._prompts if self._generator.is_conditional else []
        if not prompts:
            if self._generator.is_conditional and not self._generator.continues_texts:
                return {}
            prompts = [""] * _PROBES
        # A few samples may all be empty, or copies, by chance.
        prompts = prompts * math.ceil(_FEWEST_SAMPLES / len(prompts))
        sampler = samplers.Random(seed=self._steps)
        is_only_check = self._steps < self.every
        with (
            eagerly(is_only_check),
            warnings.catch_warnings(action="ignore", category=LostTextWarning),
        ):
            outputs = self._generator.generate(
                prompts, to=self.to, sampler=sampler, max_length=self.max_length
            )
        symptoms = symptoms_of(self._generator, prompts, outputs)
        return {name: symptom for name, symptom in symptoms.items() if name not in self.ignore}

    def _raise(self, name: str, symptom: str, outcome: str = "") -> None:
        if name not in self.ignore and (outcome or name not in self.raised):
            self.raised[name] = f"at step {self._steps}, {symptom}: {ALARMS[name]}{outcome}"
            warnings.warn(self.raised[name], TrainingWarning, stacklevel=2)
