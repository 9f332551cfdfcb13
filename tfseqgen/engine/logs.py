"""Metrics that know which way is better, and the Keras callbacks that need to know."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfseqgen.engine import keras_hooks

_MONITORS = (
    keras.callbacks.EarlyStopping,
    keras.callbacks.ModelCheckpoint,
    keras.callbacks.ReduceLROnPlateau,
)
_DECLARED_DIRECTIONS: dict[str, bool] = {}


def mean_log(name: str, *, higher_is_better: bool) -> keras.metrics.Mean:
    """Return a running mean that `KeepBest` and `EarlyStopping` know the direction of."""
    metric = keras.metrics.Mean(name=name)
    keras_hooks.set_direction(metric, higher_is_better=higher_is_better)
    return metric


class Perplexity(keras.metrics.Mean):
    """The exponential of a mean loss in nats per token."""

    def __init__(self) -> None:
        super().__init__(name="perplexity")
        keras_hooks.set_direction(self, higher_is_better=False)

    def result(self) -> tf.Tensor:
        return tf.exp(super().result())


def declare_direction(name: str, *, higher_is_better: bool) -> None:
    """Say which way is better for a log that a callback adds, and that no metric stands behind."""
    _DECLARED_DIRECTIONS[name] = higher_is_better


def is_higher_better(log: str, metrics: Sequence[keras.metrics.Metric]) -> bool | None:
    """Return whether a higher value of a log is better, or None if that is not known."""
    name = log.removeprefix("val_")
    for metric in metrics:
        for part in getattr(metric, "metrics", [metric]):  # `compile` wraps its metrics in one.
            if part.name == name:
                return keras_hooks.is_higher_better(part)
    return _DECLARED_DIRECTIONS.get(name)


def resolve_auto_modes(
    callbacks: Sequence[keras.callbacks.Callback], metrics: Sequence[keras.metrics.Metric]
) -> None:
    """Set the `mode` of Keras's callbacks, which look only at the metrics given to `compile`."""
    for callback in callbacks:
        if isinstance(callback, _MONITORS) and callback.mode == "auto":
            higher_is_better = is_higher_better(callback.monitor, metrics)
            if higher_is_better is not None:
                callback.mode = "max" if higher_is_better else "min"
