"""Gradient accumulation: a batch in parts, with the step that the whole would have taken."""

from collections.abc import Iterator, Sequence

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.engine.feed import Shards


class Accumulator:
    """Sums the gradients of a batch's parts, each weighted by its tokens or rows.

    Every replica keeps sums of its own. They are cleared for each batch, and never stored.
    """

    def __init__(self, weights: Sequence[keras.Variable]) -> None:
        self._sums = {id(weight): _per_replica(weight.shape, weight.dtype) for weight in weights}
        self._loss = _per_replica((), "float32")
        self._count = _per_replica((), "float32")
        self.is_last = tf.Variable(True, trainable=False)

    def micro_batches(self, shards: Shards, replica_count: int) -> Iterator[Shards]:
        """Clear the sums, and yield the batch's parts in groups of one for each replica."""
        for total in (*self._sums.values(), self._loss, self._count):
            total.assign(tf.zeros(total.shape, total.dtype))
        for group, is_last in shards.groups(replica_count):
            self.is_last.assign(is_last)
            yield group

    def add(
        self,
        loss: tf.Tensor,
        gradients: Sequence[tf.Tensor],
        weights: Sequence[keras.Variable],
        count: tf.Tensor,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Add one part, and return the mean loss and gradients of the batch so far."""
        count = replicas.total(tf.cast(count, tf.float32))
        total_count = self._count.assign_add(count)
        means = [
            self._sums[id(weight)].assign_add(tf.convert_to_tensor(gradient) * count) / total_count
            for gradient, weight in zip(gradients, weights, strict=True)
        ]
        return self._loss.assign_add(loss * count) / total_count, means


def _per_replica(shape: Sequence[int], dtype: str) -> tf.Variable:
    return tf.Variable(
        tf.zeros(shape, dtype),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.SUM,
    )
