"""Warnings, while a model trains, of the known ways in which tuning goes wrong."""

import collections
import math
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import keras

from tfseqgen import samplers
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, InputWarning, LostTextWarning, require_choice, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.graphs import eagerly

_ANCHOR_ADVICE = "hold the model with a KL penalty or MaximumLikelihood"
_ADVICE = {
    "one_output": f"lower the learning rate, add an entropy bonus, or {_ANCHOR_ADVICE}",
    "nothing": f"make sure that the reward does not favour silence, or {_ANCHOR_ADVICE}",
    "copy": "make sure that the targets or the reward differ from the input, or add noise to it",
    "discriminator": (
        "train the model by likelihood for longer first, slow the discriminator down, or use the "
        "Wasserstein loss"
    ),
    "runaway": "read some outputs, and set a kl_target or raise kl_weight",
}
_PROBES = 64
_FEWEST_PROBES = 8
_FEWEST_SAMPLES = 16
_MOST_INPUTS_READ = 50_000
_COLLAPSED_SHARE = 0.8
_PERFECT_ACCURACY = 0.99
_RUNAWAY_NATS = 10.0
_RUNAWAY_NATS_PER_TOKEN = 1.0


class TrainingWarning(InputWarning):
    """Training is going wrong in a known way."""


class Alarms(keras.callbacks.Callback):
    """Warns, once each and with the likely cure, of the ways in which tuning goes wrong.

    A `Trainer` has one by default. `raised` holds the messages by the alarms' names: "one_output",
    "nothing", "copy", "discriminator" and "runaway".

    Args:
        prompts: to draw samples for; by default, some of the training inputs.
        to: the domain to draw them in, for a model that has several.
        max_length: a limit on their tokens.
        every: steps between checks. There is one more at the end.
        ignore: names of alarms that do not apply, such as "copy" for a spelling corrector.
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
        self.ignore = {require_choice("ignore", name, _ADVICE) for name in names}
        self.raised: dict[str, str] = {}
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
        self.raised = {}
        self._steps = self._window_steps = 0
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

    def on_train_end(self, logs: Any = None) -> None:
        if self._window_steps:
            self._check()

    def get_state(self) -> dict[str, Any]:
        return {"raised": self.raised, "steps": self._steps, "windows": self._windows}

    def set_state(self, state: dict[str, Any]) -> None:
        self.raised, self._steps, self._windows = state["raised"], state["steps"], state["windows"]

    def _check(self) -> None:
        self._windows.append({x: y / self._window_steps for x, y in self._window.items()})
        # A few steps' accuracy may be perfect by chance.
        self._check_logs(is_full=self._window_steps >= self.every / 2)
        self._window, self._window_steps = collections.Counter(), 0
        self._check_samples()

    def _check_logs(self, *, is_full: bool) -> None:
        now = self._windows[-1]
        if is_full and now.get("discriminator_accuracy", 0) >= _PERFECT_ACCURACY:
            accuracy = min(now["discriminator_accuracy"], 1)
            symptom = f"the discriminator is right {accuracy:.0%} of the time"
            self._raise("discriminator", f"{symptom}, and so has little to teach")
        if {"kl", "length"} <= set(now):
            before = self._windows[-2]["kl"] if len(self._windows) > 1 else 0.0
            if now["kl"] > max(_RUNAWAY_NATS, _RUNAWAY_NATS_PER_TOKEN * now["length"], before):
                symptom = f"the KL runs away ({now['kl']:.0f} nats)"
                self._raise(
                    "runaway", f"{symptom}, so the model may be gaming its reward or decaying"
                )

    def _check_samples(self) -> None:
        if self.ignore >= {"one_output", "nothing", "copy"}:
            return
        prompts = self._prompts if self._generator.is_conditional else []
        if not prompts:
            if self._generator.is_conditional and not self._generator.continues_texts:
                return
            prompts = [""] * _PROBES
        is_varied = len(prompts) >= _FEWEST_PROBES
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
        commonest, count = collections.Counter(outputs).most_common(1)[0]
        most = _COLLAPSED_SHARE * len(outputs)
        words = self._generator.target_tokenizer.tokenize
        copies = sum(map(operator.eq, words(prompts), words(outputs)))
        if count >= most and not commonest:
            self._raise("nothing", f"{count} of {len(outputs)} samples are empty")
        elif count >= most and is_varied:
            self._raise("one_output", f"{count} of {len(outputs)} samples are {commonest!r:.60}")
        elif copies >= most:
            self._raise("copy", f"{copies} of {len(outputs)} samples copy their input")

    def _raise(self, name: str, symptom: str) -> None:
        if name not in self.raised and name not in self.ignore:
            self.raised[name] = f"at step {self._steps}, {symptom}: {_ADVICE[name]}"
            warnings.warn(self.raised[name], TrainingWarning, stacklevel=2)
