"""The processes of a `MultiWorkerMirroredStrategy`, as Python sees them between steps."""

import numpy as np
import numpy.typing as npt
import tensorflow as tf


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Only the chief writes."""
    return bool(strategy.extended.should_checkpoint)


def are_several(strategy: tf.distribute.Strategy) -> bool:
    count = strategy.num_replicas_in_sync
    return count > 1 and count > len(strategy.extended.worker_devices)


def highest(strategy: tf.distribute.Strategy, values: npt.ArrayLike) -> list[float]:
    """Of each value, over the workers. All of them must ask at the same point."""
    rows = np.array([values], np.float64)
    if are_several(strategy):
        own = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(rows))
        rows = strategy.gather(own, axis=0).numpy()
    return rows.max(axis=0).tolist()


def agree(strategy: tf.distribute.Strategy, value: float) -> bool:
    """Whether every worker has the same value."""
    most, minus_least = highest(strategy, [value, -value])
    return most == -minus_least


def any_of(strategy: tf.distribute.Strategy, condition: bool) -> bool:
    return bool(highest(strategy, [condition])[0])
