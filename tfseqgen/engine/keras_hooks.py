"""Every private part of Keras that the engine relies on.

`setup.py` holds Keras to the releases that these are tested with.
"""

from typing import Any

import keras


def loss_tracker(model: keras.Model) -> keras.metrics.Mean:
    """The metric that is logged as `loss`, which `compile` makes."""
    return model._loss_tracker


def clear_losses(layer: keras.layers.Layer) -> None:
    """Forget what `add_loss` was given, as Keras does when a whole model is called."""
    layer._clear_losses()


def take_initial_epoch(model: keras.Model) -> int | None:
    """The epoch that `BackupAndRestore` has restored. Keras would keep it for the next `fit`."""
    epoch = model._initial_epoch
    model._initial_epoch = None
    return epoch


def own_variables(layer: keras.layers.Layer) -> list[keras.Variable]:
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def own_frozen_weights(layer: keras.layers.Layer) -> list[keras.Variable]:
    """Made to be trained and then frozen, unlike a counter or a running mean."""
    return [weight for weight in layer._trainable_variables if not weight.trainable]


def own_metrics(layer: keras.layers.Layer) -> list[keras.metrics.Metric]:
    return list(layer._metrics)


def own_seed_generators(layer: keras.layers.Layer) -> list[keras.random.SeedGenerator]:
    return list(layer._seed_generators)


def sublayers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    return list(layer._layers)


def all_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Return the layer and every layer inside it."""
    return layer._flatten_layers()


def replace_sublayer(layer: keras.layers.Layer, name: str, new: keras.layers.Layer) -> None:
    """Set an attribute to a new layer. Keras would go on counting the old one's weights."""
    layer._tracker.untrack(getattr(layer, name))
    setattr(layer, name, new)


def optimized_weights(optimizer: keras.optimizers.Optimizer) -> list[keras.Variable]:
    return list(optimizer._trainable_variables)


def optimizer_attributes(optimizer: keras.optimizers.Optimizer) -> dict[str, Any]:
    """Its variables, and its lists with an entry for each weight, by their attributes' names."""
    return {
        name.lstrip("_"): value
        for name, value in vars(optimizer).items()
        if name not in ("_variables", "_trainable_variables") and not name.startswith("_self_")
    }


def set_direction(metric: keras.metrics.Metric, *, higher_is_better: bool) -> None:
    metric._direction = "up" if higher_is_better else "down"


def is_higher_better(metric: keras.metrics.Metric) -> bool | None:
    return {"up": True, "down": False}.get(getattr(metric, "_direction", ""))
