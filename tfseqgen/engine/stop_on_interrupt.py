"""The callback that lets Ctrl-C end a run without losing it."""

import signal
import sys
import threading
from typing import Any, Self

import keras

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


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
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        self._is_in_block = True
        if threading.current_thread() is threading.main_thread():  # No other gets signals.
            self._previous = {number: signal.signal(number, self._handle) for number in _SIGNALS}
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        self._previous = {}
        self._is_in_block = False

    def on_train_begin(self, logs: Any = None) -> None:
        if not (self._is_in_block or self.interrupted):
            raise RuntimeError("use it in a block: `with StopOnInterrupt() as stop:`")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.interrupted:
            self.model.stop_training = True

    def _handle(self, *_: Any) -> None:
        self.interrupted = True
        self.__exit__()
        print("\nStopping after this step. A second interrupt loses the run.", file=sys.stderr)
