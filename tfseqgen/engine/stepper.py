import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.ops.graphs import compiled
from tfseqgen.text.batching import Arrays, Batch


class Stepper:
    """Runs a model's step on the parts of a batch, one on each replica.

    One trace serves every shape. Keras's own function traces again for each size that changes.
    """

    def __init__(self, model: keras.Model, step: Callable[[Batch], dict]) -> None:
        self._model, self._step = model, step
        self._graphs: dict[str, Callable] = {}

    def __call__(self, parts: list[Arrays]) -> dict[str, float]:
        strategy = self._model.distribute_strategy
        specs = {name: tf.TensorSpec([None] * x.ndim, x.dtype) for name, x in parts[0].items()}
        filled = parts + parts[:1] * (strategy.num_replicas_in_sync - len(parts))
        if (kind := repr(specs)) not in self._graphs:
            signature: list[Any] = [[specs] * len(filled), tf.TensorSpec([], tf.int32)]
            is_eager = self._model.run_eagerly
            self._graphs[kind] = self._run if is_eager else compiled(self._run, *signature)
        with strategy.scope():
            with tf.device("CPU:0"):
                batches = tf.nest.map_structure(tf.constant, filled)
            logs = self._graphs[kind](batches, len(parts))
        return {name: float(value) for name, value in sorted(logs.items())}

    def _run(self, batches: list[Batch], used: tf.Tensor) -> dict[str, tf.Tensor]:
        if not tf.distribute.has_strategy():
            return self._step(batches[0])
        strategy = tf.distribute.get_strategy()
        spread = strategy.experimental_distribute_values_from_function
        batch = spread(lambda replica: batches[replica.replica_id_in_sync_group])
        is_spare = spread(lambda replica: tf.less_equal(used, replica.replica_id_in_sync_group))
        # A partial has no code of its own for AutoGraph to convert.
        logs = strategy.run(functools.partial(self._on_replica), (batch, is_spare))
        pooled = self._model.get_metrics_result()
        return {
            name: pooled.get(name, strategy.experimental_local_results(x)[0])
            for name, x in logs.items()
        }

    def _on_replica(self, batch: Batch, is_spare: tf.Tensor) -> dict[str, tf.Tensor]:
        sums = [variable.value for variable in self._model.metrics_variables]
        before = [tf.identity(each) for each in sums]
        with replicas.spare_if(is_spare):
            logs = self._step(batch)
        for each, value in zip(sums, before, strict=True):
            each.assign(tf.where(is_spare, value, each))
        return logs
