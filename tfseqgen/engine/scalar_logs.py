"""The callback that writes a run's logs for TensorBoard."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine import workers
from tfseqgen.errors import InputWarning, require_count


class ScalarLogs(keras.callbacks.Callback):
    """Writes the logs for TensorBoard, which need not be installed.

    Unlike Keras's `TensorBoard` it counts the optimizer's steps, so a resumed run carries on its
    curves, and on several workers only the chief writes.

    Args:
        folder: gets a subfolder for each `fit`, such as `1-Seq2Seq`.
        every: steps between points. Each epoch's end is one too.
    """

    def __init__(self, folder: storage.PathLike, *, every: int = 50) -> None:
        super().__init__()
        storage.check_writable(folder, folder=True)
        self.folder, self.every = Path(folder), require_count("every", every)
        self._fit_count = 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._fit_count += 1
        self._writer = tf.summary.create_noop_writer()
        if workers.is_chief(self.model.distribute_strategy):
            name = f"{self._fit_count}-{type(self.model).__name__}"
            with self._stopping_on_failure():
                self._writer = tf.summary.create_file_writer(str(self.folder / name))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if (batch + 1) % self.every == 0:
            self._write(logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._write(logs)

    def on_train_end(self, logs: Any = None) -> None:
        self._writer.close()

    def _write(self, logs: dict[str, float]) -> None:
        summary = tf.compat.v1.Summary()
        for name, value in logs.items():
            summary.value.add(tag=name, simple_value=float(value))
        step = int(self.model.optimizer.iterations.numpy())
        with self._stopping_on_failure(), self._writer.as_default(step=step):
            tf.summary.experimental.write_raw_pb(summary.SerializeToString())
            self._writer.flush()

    @contextlib.contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        """Stop writing logs at the first failure, so that a full disk does not cost the run."""
        try:
            yield
        except tf.errors.OpError:
            self._writer = tf.summary.create_noop_writer()
            message = f"{self.folder}: cannot write the logs; training goes on without them"
            warnings.warn(message, InputWarning, stacklevel=1)
