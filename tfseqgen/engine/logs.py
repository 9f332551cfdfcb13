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


def mean_log(name: str, *, higher_is_better: bool) -> keras.metrics.Mean:
    metric = keras.metrics.Mean(name=name)
    keras_hooks.set_direction(metric, higher_is_better=higher_is_better)
    return metric


class Perplexity(keras.metrics.Mean):
    """Of losses in nats per token."""

    def __init__(self) -> None:
        super().__init__(name="perplexity")
        keras_hooks.set_direction(self, higher_is_better=False)

    def result(self) -> tf.Tensor:
        return tf.exp(super().result())


def resolve_auto_modes(
    callbacks: Sequence[keras.callbacks.Callback], metrics: Sequence[keras.metrics.Metric]
) -> None:
    """Keras finds the direction for `mode="auto"` only among the metrics given to `compile`."""
    directions = {metric.name: keras_hooks.is_higher_better(metric) for metric in metrics}
    for callback in callbacks:
        if isinstance(callback, _MONITORS) and callback.mode == "auto":
            higher_is_better = directions.get(callback.monitor.removeprefix("val_"))
            if higher_is_better is not None:
                callback.mode = "max" if higher_is_better else "min"
