"""A name for each variable of a model that is the same in every process.

Keras's own paths hold the names that it numbers as layers are made. These follow attributes, as in
`backbone/embedding/table`.
"""

import collections
import re
from collections.abc import Iterator, Mapping
from typing import Any

import keras

from tfseqgen.engine import keras_hooks

Named = Iterator[tuple[str, Any]]
_HOLDERS = (
    keras.Variable,
    keras.layers.Layer,
    keras.metrics.Metric,
    keras.optimizers.Optimizer,
    keras.random.SeedGenerator,
)


def variables_by_path(model: keras.Model) -> dict[str, keras.Variable]:
    """Return a model's weights, seeds, metrics' sums and optimizers' state by shortest path."""
    parts = _parts_by_path(model)
    paths = {id(part): path for path, part in parts.items()}
    variables = {path: part for path, part in parts.items() if isinstance(part, keras.Variable)}
    for path, part in parts.items():
        if isinstance(part, keras.optimizers.Optimizer):
            variables |= {f"{path}/{name}": slot for name, slot in _optimizer_state(part, paths)}
    return variables


def frozen_weights(model: keras.Model) -> list[keras.Variable]:
    """Return the weights of a model that were made trainable and then frozen."""
    layers = [part for part in _parts_by_path(model).values() if isinstance(part, keras.Layer)]
    return [weight for layer in layers for weight in keras_hooks.own_frozen_weights(layer)]


def _parts_by_path(model: keras.Model) -> dict[str, Any]:
    parts: dict[str, Any] = {}
    seen = set()
    waiting = collections.deque([("", model)])
    if model.compiled:
        waiting += [("optimizer", model.optimizer), ("loss", keras_hooks.loss_tracker(model))]
    while waiting:
        path, part = waiting.popleft()
        if id(part) in seen:
            continue
        seen.add(id(part))
        while path in parts:  # Two weights of one layer may share a name.
            path += "+"
        parts[path] = part
        waiting.extend((f"{path}/{name}".lstrip("/"), child) for name, child in _children(part))
    return parts


def _children(part: Any) -> Named:
    if isinstance(part, keras.random.SeedGenerator):
        yield "state", part.state
    elif isinstance(part, keras.metrics.Metric):
        yield from ((_plain_name(variable), variable) for variable in part.variables)
    elif isinstance(part, keras.layers.Layer):
        for name, value in vars(part).items():
            # A model inside another, such as a reward model, is not trained by its own optimizer.
            is_own_optimizer = isinstance(part, keras.Model) and name == "optimizer"
            if not (name.startswith("_") or is_own_optimizer):
                yield from _holders_in(name, value)
        # What no public attribute holds.
        for child in (*keras_hooks.own_variables(part), *keras_hooks.own_metrics(part)):
            yield _plain_name(child), child
        yield from _holders_in("layers", keras_hooks.sublayers(part))
        yield from _holders_in("seeds", keras_hooks.own_seed_generators(part))


def _holders_in(name: str, value: Any) -> Named:
    if isinstance(value, _HOLDERS):
        yield name, value
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _holders_in(f"{name}/{key}", item)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _holders_in(f"{name}/{index}", item)


def _optimizer_state(optimizer: keras.optimizers.Optimizer, paths: dict[int, str]) -> Named:
    """Yield an optimizer's variables by name. A slot is named after its weight's path."""
    weights = keras_hooks.optimized_weights(optimizer)
    names: dict[int, str] = {}
    for name, value in keras_hooks.optimizer_attributes(optimizer).items():
        if isinstance(value, keras.optimizers.Optimizer):
            names |= {id(slot): f"{name}/{inner}" for inner, slot in _optimizer_state(value, paths)}
        elif isinstance(value, list) and len(value) == len(weights):
            for weight, slot in zip(weights, value, strict=True):
                if id(weight) in paths:
                    names[id(slot)] = f"{name}/{paths[id(weight)]}"
        else:
            names[id(value)] = name
    for index, variable in enumerate(optimizer.variables):
        yield names.get(id(variable), str(index)), variable


def _plain_name(part: Any) -> str:
    return re.sub(r"_\d+$", "", part.name)
