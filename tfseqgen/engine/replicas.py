"""What a step needs so that several replicas give the result of one.

Each replica gets a part of the batch. Outside a strategy these functions cost nothing.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

_thread_state = threading.local()  # A strategy traces each replica in a thread of its own.


@contextlib.contextmanager
def spare_if(condition: tf.Tensor) -> Iterator[None]:
    """Mark this replica as spare: the batch had too few rows, and its copy counts for nothing."""
    _thread_state.is_spare = condition
    try:
        yield
    finally:
        del _thread_state.is_spare


def replica_index() -> tf.Tensor:
    """Return this replica's index, from 0."""
    return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int32)


def total(value: Any) -> Any:
    """Return the sum of a value over the replicas. No gradient flows through it."""
    return value if _is_alone() else _sum(_unless_spare(value))


def share(count: Any) -> Any:
    """Return this replica's fraction of a count: the weight of its mean over that count."""
    if _is_alone():
        return 1.0
    count = tf.cast(count, tf.float32)
    return tf.math.divide_no_nan(_unless_spare(count), total(count))


def mean(values: tf.Tensor) -> tf.Tensor:
    """Return the mean of the values on all replicas."""
    return total(tf.reduce_mean(values) * share(tf.size(values)))


def holds_on_all(condition: tf.Tensor) -> tf.Tensor:
    """Return whether a condition holds on every replica."""
    return condition if _is_alone() else tf.equal(_sum(tf.cast(~condition, tf.float32)), 0)


def row_numbers(count: tf.Tensor) -> tf.Tensor:
    """Return the places of this replica's `count` rows in the whole batch."""
    if _is_alone():
        return tf.range(count)
    return tf.range(count) + _unless_spare(tf.reduce_sum(_gather_scalars(count)[: replica_index()]))


def pad_to_widest(ids: tf.Tensor) -> tf.Tensor:
    """Return the ids, padded to the widest batch on any replica."""
    if _is_alone():
        return ids
    width = tf.shape(ids)[1]
    return tf.pad(ids, [[0, 0], [0, tf.maximum(tf.reduce_max(_gather_scalars(width)) - width, 0)]])


def previous_rows(ids: tf.Tensor) -> tf.Tensor:
    """Return the row before each one in the whole batch. All replicas' rows must be as wide."""
    if _is_alone():
        return tf.roll(ids, 1, axis=0)
    rows, count = row_numbers(tf.shape(ids)[0]), total(tf.shape(ids)[0])
    whole = total(tf.math.unsorted_segment_sum(ids, rows, count))
    return tf.ensure_shape(tf.gather(whole, (rows - 1) % count), ids.shape)


def own_seed(seed: tf.Tensor) -> tf.Tensor:
    """Return a seed [2] that differs on each replica, so that they draw different noise."""
    return seed if _is_alone() else seed + tf.cast([2**20, 0] * replica_index(), seed.dtype)


def next_seed(generator: keras.random.SeedGenerator) -> tf.Tensor:
    """Return the generator's next seed, made different on each replica."""
    return own_seed(tf.cast(generator.next(), tf.int32))


def together_if(condition: tf.Tensor, action: Callable[[Any], Any], argument: Any) -> tf.Tensor:
    """Run an action in which the replicas meet, such as an optimizer's, under a `tf.cond`.

    Replicas cannot meet inside a branch of their own. All must have the same `condition`.
    """

    def branch(condition: tf.Tensor, run: Callable[[], Any]) -> tf.Tensor:
        def taken() -> tf.Tensor:
            run()
            return tf.constant(True)

        return tf.cond(condition, taken, lambda: tf.constant(False))

    def merged(strategy: Any, condition: Any, argument: Any) -> tf.Tensor:
        first = strategy.experimental_local_results(condition)[0]
        return branch(first, lambda: strategy.extended.call_for_each_replica(action, (argument,)))

    if not tf.distribute.has_strategy():
        return branch(condition, lambda: action(argument))
    return tf.distribute.get_replica_context().merge_call(merged, (condition, argument))


def _is_alone() -> bool:
    context = tf.distribute.get_replica_context()
    return context is None or context.num_replicas_in_sync == 1


def _unless_spare(value: tf.Tensor) -> tf.Tensor:
    return tf.where(getattr(_thread_state, "is_spare", False), tf.zeros_like(value), value)


def _gather_scalars(value: tf.Tensor) -> tf.Tensor:
    """Return every replica's value of a scalar, as a vector."""
    count = tf.distribute.get_replica_context().num_replicas_in_sync
    return total(tf.one_hot(replica_index(), count, dtype=value.dtype) * value)


def _sum(value: tf.Tensor) -> tf.Tensor:
    # In float64, which holds any count exactly and which every kind of all-reduce takes.
    exact = tf.stop_gradient(tf.cast(value, tf.float64))
    summed = tf.distribute.get_replica_context().all_reduce("SUM", exact)
    return tf.ensure_shape(tf.cast(summed, value.dtype), value.shape)
