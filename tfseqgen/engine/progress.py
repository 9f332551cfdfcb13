"""One progress bar for a whole run, on standard error."""

import sys
from typing import Any

import keras
import tqdm

from tfseqgen.engine.schedule import Schedule

_SHORT_EPOCH = 50  # In steps.
_QUIET_SECONDS = 30


class ProgressBar(keras.callbacks.Callback):
    """Shows a bar on a terminal, and writes a line for each epoch or each tenth of a long one."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule
        self._bar: tqdm.tqdm | None = None

    def on_train_begin(self, logs: Any = None) -> None:
        self._bar = tqdm.tqdm(
            total=1.0,
            bar_format="{percentage:3.0f}%|{bar:16}| {elapsed}<{remaining}{postfix}",
            disable=None,
            leave=False,
            dynamic_ncols=True,
            smoothing=0,
        )
        self._reported = self._epoch_reported = self._reported_seconds = 0.0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        last = self.params["steps"] - 1  # The epoch's own line follows that one.
        if self._bar is not None and not self._bar.disable:
            self._bar.set_postfix_str(_describe(logs), refresh=False)
            self._bar.update(self.schedule.progress - self._bar.n)
        elif self._reported + 0.1 <= self.schedule.progress < 1 and batch < last:
            is_overdue = self.schedule.seconds > self._reported_seconds + _QUIET_SECONDS
            if batch > _SHORT_EPOCH or is_overdue:
                self._report(logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # A tiny corpus has hundreds of epochs.
        if (
            self.schedule.progress >= min(self._epoch_reported + 0.02, 1)
            or self.model.stop_training
        ):
            self._report(logs)
            self._epoch_reported = self._reported

    def close(self) -> None:
        """Take the bar off the terminal."""
        if self._bar is not None:
            self._bar.close()

    def _report(self, logs: dict[str, float]) -> None:
        self._reported, self._reported_seconds = self.schedule.progress, self.schedule.seconds
        line = f"{self._reported:4.0%} of the run, step {self.schedule.step}, epoch {self._epoch}"
        tqdm.tqdm.write(f"{line}: {_describe(logs)}", file=sys.stderr)


def _describe(logs: dict[str, float]) -> str:
    return ", ".join(f"{name} {float(value):.4g}" for name, value in logs.items())


class OpenEndedProgbar(keras.callbacks.ProgbarLogger):
    """Keras's own display, for a run whose number of epochs only the clock will decide."""

    def set_params(self, params: dict[str, Any]) -> None:
        super().set_params({**params, "epochs": 1})  # With one epoch, Keras prints no heading.

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.verbose:
            print(f"Epoch {epoch + 1}")
        super().on_epoch_begin(epoch, logs)
