"""Functions of a batch, run on each replica's part of it."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Examples
from tfseqgen.engine import replicas
from tfseqgen.engine.feed import Shards
from tfseqgen.ops.graphs import compiled

Tensors = dict[str, tf.Tensor]


class _ShardedFunction:
    """A function of a batch, traced once for all shapes. Keras would trace each size again."""

    def __init__(self, model: keras.Model, function: Callable[[Batch], Any]) -> None:
        self._model = model
        self._function = function
        self._graphs: dict[tuple, Callable] = {}

    def _call(self, shards: Shards) -> Any:
        first = shards.parts[0]
        key = (shards.kind, *first, *((x.ndim, x.dtype) for x in tf.nest.flatten(first)))
        if key not in self._graphs:
            specs = tf.nest.map_structure(lambda x: tf.TensorSpec([None] * x.ndim, x.dtype), first)
            function = functools.partial(self._run, shards.kind)
            if not self._model.run_eagerly:
                count = tf.TensorSpec([], tf.int32)
                function = compiled(function, [specs] * len(shards.parts), count)
            self._graphs[key] = function
        with self._model.distribute_strategy.scope():
            with tf.device("CPU:0"):
                parts = tf.nest.map_structure(tf.constant, shards.parts)
            return self._graphs[key](parts, shards.used)

    def _run(self, kind: type[Examples], parts: list[Tensors], used: tf.Tensor) -> Any:
        if not tf.distribute.has_strategy():
            return self._gather(self._function(Batch(parts[0], kind)))
        strategy = tf.distribute.get_strategy()
        spread = strategy.experimental_distribute_values_from_function
        part = spread(lambda replica: parts[replica.replica_id_in_sync_group])
        is_spare = spread(lambda replica: tf.less_equal(used, replica.replica_id_in_sync_group))
        # A partial has no code of its own for AutoGraph to convert.
        on_replica = functools.partial(self._on_replica, kind)
        return self._gather(strategy.run(on_replica, (part, is_spare)))

    def _on_replica(self, kind: type[Examples], part: Tensors, is_spare: tf.Tensor) -> Any:
        with replicas.spare_if(is_spare):
            return self._function(Batch(part, kind))

    def _gather(self, outputs: Any) -> Any:
        """Return the graph's result from the outputs of all replicas."""
        raise NotImplementedError


class Stepper(_ShardedFunction):
    """Runs a model's `train_step` or `test_step`, and gives its logs for the whole batch."""

    def __call__(self, shards: Shards) -> dict[str, float]:
        return {name: float(value) for name, value in sorted(self._call(shards).items())}

    def _on_replica(self, kind: type[Examples], part: Tensors, is_spare: tf.Tensor) -> Tensors:
        sums = [variable.value for variable in self._model.metrics_variables]
        before = [tf.identity(total) for total in sums]
        logs = super()._on_replica(kind, part, is_spare)
        for total, value in zip(sums, before, strict=True):
            total.assign(tf.where(is_spare, value, total))
        return logs

    def _gather(self, logs: Tensors) -> Tensors:
        if not tf.distribute.has_strategy():
            return logs
        pooled = self._model.get_metrics_result()
        local_results = tf.distribute.get_strategy().experimental_local_results
        return {name: pooled.get(name, local_results(x)[0]) for name, x in logs.items()}


class ReplicaMap(_ShardedFunction):
    """Gives a function's outputs as arrays, by the number of each of this worker's replicas."""

    def __init__(self, model: keras.Model, function: Callable[[Batch], Any]) -> None:
        super().__init__(model, lambda batch: (replicas.replica_index(), function(batch)))

    def __call__(self, shards: Shards) -> dict[int, Any]:
        return {
            int(number): tf.nest.map_structure(lambda tensor: tensor.numpy(), outputs)
            for number, outputs in self._call(shards)
        }

    def _gather(self, outputs: Any) -> Any:
        if not tf.distribute.has_strategy():
            return [outputs]
        return tf.distribute.get_strategy().experimental_local_results(outputs)
