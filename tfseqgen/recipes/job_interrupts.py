"""What Ctrl-C or SIGTERM does at each stage of a recipe that trains."""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf
from tensorflow.python.eager import cancellation

from tfseqgen.engine import signals, workers
from tfseqgen.engine.stop_on_interrupt import StopOnInterrupt

Value = TypeVar("Value")


class JobInterrupts(StopOnInterrupt):
    """Holds an interrupt back only from the end of the first step, when there is work to lose."""

    def on_train_begin(self, logs: Any = None) -> None:
        pass

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._hold_back()
        super().on_train_batch_end(batch, logs)

    def release(self) -> None:
        """Let an interrupt act as usual again, until another step has been taken."""
        self.__exit__()

    def unless_interrupted(self, work: Callable[[], Value]) -> Value | None:
        """Return `work()`, or None as soon as the run is interrupted, even within a graph."""
        self._hold_back()
        if self.interrupted:
            return None
        if workers.are_several(tf.distribute.get_strategy()):  # The others would wait for this one.
            return work()
        graphs = cancellation.CancellationManager()
        try:
            with (
                signals.handled_by(self._cut_short),
                signals.watched_by(lambda _: graphs.start_cancel()),
                cancellation.CancellationManagerContext(graphs),
            ):
                return work()
        except KeyboardInterrupt:
            self.interrupted = True
        except Exception:  # What a cancelled graph raises, or a library makes of an interrupt.
            if not self.interrupted:
                raise
        return None

    def _hold_back(self) -> None:
        if not self._is_in_block:
            self.__enter__()

    def _cut_short(self, *_: Any) -> None:
        self.interrupted = self._has_had_signal = True
        raise KeyboardInterrupt
