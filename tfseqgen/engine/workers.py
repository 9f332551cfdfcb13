"""The processes of a `MultiWorkerMirroredStrategy`, as Python sees them between steps."""

import numpy as np
import numpy.typing as npt
import tensorflow as tf


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    """Return whether this process is the one that writes files."""
    return bool(strategy.extended.should_checkpoint)


def are_several(strategy: tf.distribute.Strategy) -> bool:
    """Return whether the strategy spans more than one process."""
    count = strategy.num_replicas_in_sync
    return count > 1 and count > len(strategy.extended.worker_devices)


def highest(strategy: tf.distribute.Strategy, values: npt.ArrayLike) -> list[float]:
    """Return the maximum of each value over the workers, which must all ask at the same point."""
    rows = np.array([values], np.float64)
    if are_several(strategy):
        own = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(rows))
        rows = strategy.gather(own, axis=0).numpy()
    return rows.max(axis=0).tolist()


def agree(strategy: tf.distribute.Strategy, value: float) -> bool:
    """Return whether every worker has the same value."""
    most, minus_least = highest(strategy, [value, -value])
    return most == -minus_least


def any_of(strategy: tf.distribute.Strategy, condition: bool) -> bool:
    """Return whether a condition holds on any worker."""
    return bool(highest(strategy, [condition])[0])
