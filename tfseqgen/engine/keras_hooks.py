"""Every private part of Keras that the engine relies on.

`setup.py` holds Keras to the releases that these are tested with.
"""

from typing import Any

import keras
from keras.src.utils import rng_utils


def loss_tracker(model: keras.Model) -> keras.metrics.Mean:
    """Return the metric that is logged as `loss`, which `compile` makes."""
    return model._loss_tracker


def clear_losses(layer: keras.layers.Layer) -> None:
    """Forget what `add_loss` was given, as Keras does when a whole model is called."""
    layer._clear_losses()


def take_initial_epoch(model: keras.Model) -> int | None:
    """Return and clear the epoch that `BackupAndRestore` has restored, which Keras would keep."""
    epoch = model._initial_epoch
    model._initial_epoch = None
    return epoch


def own_variables(layer: keras.layers.Layer) -> list[keras.Variable]:
    """Return a layer's variables, without those of its sublayers."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def own_frozen_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    """Return a layer's own weights that were made trainable and then frozen, so no counters."""
    return [weight for weight in layer._trainable_variables if not weight.trainable]


def own_metrics(layer: keras.layers.Layer) -> list[keras.metrics.Metric]:
    """Return a layer's metrics, without those of its sublayers."""
    return list(layer._metrics)


def own_seed_generators(layer: keras.layers.Layer) -> list[keras.random.SeedGenerator]:
    """Return a layer's seed generators, without those of its sublayers."""
    return list(layer._seed_generators)


def sublayers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Return the layers that a layer holds directly."""
    return list(layer._layers)


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Return the layer and every layer inside it."""
    return layer._flatten_layers()


def replace_sublayer(layer: keras.layers.Layer, name: str, new: keras.layers.Layer) -> None:
    """Set an attribute to a new layer. Keras would go on counting the old one's weights."""
    layer._tracker.untrack(getattr(layer, name))
    setattr(layer, name, new)


def optimized_weights(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    """Return the weights that an optimizer was built for."""
    return list(optimizer._trainable_variables)


def optimizer_attributes(optimizer: keras.optimizers.Optimizer) -> dict[str, Any]:
    """Return an optimizer's attributes by name, among them its lists of slots."""
    return {
        name.lstrip("_"): value
        for name, value in vars(optimizer).items()
        if name not in ("_variables", "_trainable_variables") and not name.startswith("_self_")
    }


def global_seed() -> int | None:
    """Return what `keras.utils.set_random_seed` was last given, if it has been called."""
    return rng_utils.get_random_seed()


def set_direction(metric: keras.metrics.Metric, *, higher_is_better: bool) -> None:
    """Tell Keras's callbacks which way is better for a metric."""
    metric._direction = "up" if higher_is_better else "down"


def is_higher_better(metric: keras.metrics.Metric) -> bool | None:
    """Return whether a higher value of a metric is better, or None if it does not say."""
    return {"up": True, "down": False}.get(getattr(metric, "_direction", ""))
