"""What the image metrics keep between batches: float64, with one copy on each replica.

These are TensorFlow's own variables, whose shape may be unknown: an extractor's feature size shows
only with the first batch. Keras does not see them, so they stay out of a saved model.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseqgen.engine import workers
from tfseqgen.errors import InputError
from tfseqgen.ops.graphs import compiled
from tfseqgen.results.statistics import Statistics, check_feature_count


class State:
    """A count, and arrays that take their shape from the first batch."""

    def __init__(self, arrays: int) -> None:
        self._strategy = tf.distribute.get_strategy()
        # The arrays start as [1, 1], since workers cannot share an empty one.
        self._initial = [np.zeros(())] + [np.zeros((1, 1)) for _ in range(arrays)]
        with tf.init_scope():
            self._variables = [
                tf.Variable(
                    value,
                    shape=[None] * value.ndim,
                    trainable=False,
                    synchronization=tf.VariableSynchronization.ON_READ,
                )
                for value in self._initial
            ]
        self._compiled_add = compiled(self._add, tf.TensorSpec([None, None], tf.float64))

    def add(self, rows: tf.Tensor) -> None:
        if tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context():
            self._add(rows, self._variables)  # Each replica reaches its own copy.
        else:
            if tf.executing_eagerly():
                check_feature_count(rows.shape[1])
                if (known := self._size()) not in (0, rows.shape[1]):
                    raise InputError(
                        f"a batch has {rows.shape[1]} features, but earlier ones had {known}"
                    )
            self._compiled_add(rows)

    def reset(self) -> None:
        for copy in self._copies():
            for variable, value in zip(copy, self._initial, strict=True):
                variable.assign(value)

    def tensors(self) -> list[tf.Tensor]:
        """Return every replica's values, end to end."""
        copies = [[variable.read_value() for variable in copy] for copy in self._copies()]
        if workers.are_several(self._strategy):
            columns = map(self._from_all_workers, zip(*copies, strict=True))
            copies = [list(copy) for copy in zip(*columns, strict=True)]
        return [value for copy in copies for value in copy]

    def _from_all_workers(self, own: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Gather a variable's value from every replica, flattened since their shapes differ."""

        def gathered(values: list[tf.Tensor]) -> tf.Tensor:
            remaining = iter(values)
            spread = self._strategy.experimental_distribute_values_from_function
            return self._strategy.gather(spread(lambda _: next(remaining)), axis=0)

        rank = own[0].shape.rank
        shapes = gathered([tf.concat([[1], tf.shape(x, tf.int64)], 0)[None] for x in own])
        # With one number more, as a gather cannot take an empty part.
        flat = gathered([tf.pad(tf.reshape(x, [-1]), [[0, 1]]) for x in own])
        count = self._strategy.num_replicas_in_sync
        parts = tf.split(flat, tf.reduce_prod(shapes, axis=1) + 1, num=count)
        return [tf.reshape(part[:-1], shapes[n, 1 : rank + 1]) for n, part in enumerate(parts)]

    def _size(self) -> int:
        count, array, *_ = self._copies()[0]
        return int(tf.raw_ops.VariableShape(input=array.handle)[1]) if count.read_value() else 0

    def _copies(self) -> list[tuple[tf.Variable, ...]]:
        local = map(self._strategy.experimental_local_results, self._variables)
        return list(zip(*local, strict=True))

    def _add(self, rows: tf.Tensor, variables: Sequence[tf.Variable] | None = None) -> None:
        raise NotImplementedError


class Moments(State):
    """The mean and the scatter about it, which a large mean leaves exact (Chan et al., 1979)."""

    def __init__(self) -> None:
        super().__init__(arrays=2)

    def merge(self, other: "Moments") -> None:
        values = other.tensors()
        for start in range(0, len(values), 3):
            if values[start] > 0:
                self._join(self._copies()[0], *values[start : start + 3])

    @staticmethod
    def statistics(values: Sequence[np.ndarray], name: str) -> Statistics:
        """Combine the replicas' values, as `tensors` gives them, into one set's statistics."""
        replicas = zip(values[::3], values[1::3], values[2::3], strict=True)
        parts = [(size, centre, own) for size, centre, own in replicas if size]
        count = sum(float(size) for size, _, _ in parts)
        if count < 2:
            raise InputError(f"FID needs 2 {name} images or more, but has seen {count:.0f}")
        mean = sum(size / count * centre for size, centre, _ in parts)
        scatter = sum(
            own + size * (centre - mean).T @ (centre - mean) for size, centre, own in parts
        )
        if not np.isfinite(scatter).all():
            raise InputError(f"the features of the {name} images are not finite")
        return Statistics(np.ravel(mean), np.asarray(scatter) / (count - 1), int(count))

    def _add(self, rows: tf.Tensor, variables: Sequence[tf.Variable] | None = None) -> None:
        count = tf.cast(tf.shape(rows)[0], tf.float64)
        mean = tf.math.divide_no_nan(tf.reduce_sum(rows, axis=0, keepdims=True), count)
        scatter = tf.matmul(rows - mean, rows - mean, transpose_a=True)
        self._join(variables or self._copies()[0], count, mean, scatter)

    @staticmethod
    def _join(
        variables: Sequence[tf.Variable], count: tf.Tensor, mean: tf.Tensor, scatter: tf.Tensor
    ) -> None:
        old_count, old_mean, old_scatter = (variable.read_value() for variable in variables)

        def joined() -> tuple[tf.Tensor, tf.Tensor]:
            shift = mean - old_mean
            share = count / (old_count + count)
            between = tf.matmul(shift, shift * (old_count * share), transpose_a=True)
            return old_mean + share * shift, tf.add_n([old_scatter, scatter, between])

        values = (old_count + count, *tf.cond(old_count > 0, joined, lambda: (mean, scatter)))
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)


class Rows(State):
    """Every row, in a table that doubles when it is full."""

    def __init__(self) -> None:
        super().__init__(arrays=1)

    def merge(self, other: "Rows") -> None:
        rows = self.rows([value.numpy() for value in other.tensors()])
        if len(rows):
            self.add(tf.constant(rows))

    @staticmethod
    def rows(values: Sequence[np.ndarray]) -> np.ndarray:
        """Join the replicas' rows, from the values that `tensors` gives."""
        pairs = zip(values[::2], values[1::2], strict=True)
        parts = [table[: int(count)] for count, table in pairs if count]
        return np.concatenate(parts) if parts else np.zeros((0, 0))

    def _add(self, rows: tf.Tensor, variables: Sequence[tf.Variable] | None = None) -> None:
        count, table = variables or self._copies()[0]
        start = tf.cast(count.read_value(), tf.int32)
        end = start + tf.shape(rows)[0]
        shape = tf.raw_ops.VariableShape(input=table.handle)

        def grow() -> tf.Tensor:
            table.assign(tf.pad(table.read_value(), [[0, end], [0, tf.shape(rows)[1] - shape[1]]]))
            return end

        end = tf.cond((end > shape[0]) | (tf.shape(rows)[1] > shape[1]), grow, lambda: end)
        tf.raw_ops.ResourceScatterUpdate(
            resource=table.handle, indices=tf.range(start, end), updates=rows
        )
        count.assign(tf.cast(end, tf.float64))
