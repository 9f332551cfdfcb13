"""The callback that lets Ctrl-C end a run without losing it."""

import contextlib
import signal
import sys
from typing import Any, Self

import keras

from tfseqgen.engine import signals


class StopOnInterrupt(keras.callbacks.Callback):
    """Makes Ctrl-C or SIGTERM end `fit` after the current step. A second one acts as usual.

    It is also a context manager, which sets the signal handlers and always puts them back:

        with StopOnInterrupt() as stop:
            model.fit(sources, targets, minutes=60, callbacks=[stop])
            model.save("model.keras")
    """

    def __init__(self) -> None:
        super().__init__()
        self.interrupted = False
        self._is_in_block = False
        self._has_had_signal = False
        self._handlers = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._is_in_block = True
        self._has_had_signal = False
        self._handlers.enter_context(signals.handled_by(self._handle))
        return self

    def __exit__(self, *_: Any) -> None:
        self._handlers.close()
        self._is_in_block = False

    def on_train_begin(self, logs: Any = None) -> None:
        if not (self._is_in_block or self.interrupted):
            raise RuntimeError("use it in a block: `with StopOnInterrupt() as stop:`")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.interrupted:
            self.model.stop_training = True

    def _handle(self, number: int, _: Any) -> None:
        if self._has_had_signal:
            self.__exit__()
            signal.raise_signal(number)
            return
        self.interrupted = self._has_had_signal = True
        print("\nStopping after this step. A second interrupt does not wait.", file=sys.stderr)
