"""The weights of `.keras` and `.weights.h5` files of formats 1 and 2, as Keras loads them.

Keras walks a model's attributes, and asks the file's store for the variables under each path. A
layer whose variables have moved teaches that store where to find them, so that `load_model` and
`load_weights` need nothing else. This reads two private attributes: the store's current path and
an optimizer's weights.
"""

import re
from collections.abc import Mapping
from typing import Any

import keras

from tfseqgen.migrations import layouts


class MigratingLayer(keras.layers.Layer):
    """A layer that also loads from files in which it, or what follows it, had another place."""

    def load_own_variables(self, store: Any) -> None:
        if hasattr(store, "has_path"):  # Or else it is a plain mapping, from the user.
            if not isinstance(vars(store).get("get"), _OldPlaces):
                store.get = _OldPlaces(store)
            store = store.get.entry_of(self)
        super().load_own_variables(store)


class _OldPlaces:
    """Stands in for the `get` of one open file."""

    def __init__(self, store: Any) -> None:
        self._store = store
        self._get = store.get
        self._asked = store._h5_entry_path
        self._moved: dict[str, Mapping[str, Any] | str] = {}
        self._optimizers: dict[str, keras.optimizers.Optimizer] = {}
        self._model_orders: list[list[keras.Variable]] = []

    def __call__(self, path: str) -> Any:
        self._asked = path
        moved = self._moved.get(path)
        if isinstance(moved, Mapping):
            return moved
        entry = self._get(moved or self._find(path))
        if path in self._optimizers and self._model_orders:
            return self._reordered(self._optimizers[path], entry)
        return entry

    def entry_of(self, layer: Any) -> Any:
        """Return the variables of the layer that Keras has come to, and prepare for its parts."""
        path = self._asked
        prefix = f"{path}/" if path else ""
        if (optimizer := getattr(layer, "optimizer", None)) is not None:
            self._optimizers[f"{prefix}optimizer"] = optimizer
            if hasattr(optimizer, "inner_optimizer"):
                self._optimizers[f"{prefix}optimizer/inner_optimizer"] = optimizer.inner_optimizer
        entry = self(path)
        if type(layer).__name__ == "TextEncoder":  # It had a counter of steps that it never took.
            return {}
        if not layouts.has_old_layout(layer) or self._store.has_path(f"{prefix}head"):
            return entry
        return self._entry_of_model(layer, prefix, {key: entry[key] for key in entry.keys()})  # noqa: SIM118

    def _entry_of_model(self, model: Any, prefix: str, own: dict[str, Any]) -> Mapping[str, Any]:
        is_generator = isinstance(model.head, keras.layers.Layer)
        was_built = self._store.has_path(f"{prefix}decoder")
        is_transformer = self._store.has_path(f"{prefix}backbone/decoder/blocks")
        if not (is_generator or was_built or is_transformer):
            return own
        self._model_orders.append(layouts.model_order(model, built_its_backbone=was_built))
        if was_built:  # Keras reached its embeddings through `layers`, and so named them by class.
            names = ["embedding", "source_embedding"]
            if not is_generator and model.is_conditional:
                names.reverse()
            for name, suffix in zip(names, ("", "_1"), strict=True):
                for holder in ("backbone", "backbone/transformer"):
                    self._moved[f"{prefix}{holder}/{name}"] = (
                        f"{prefix}layers/token_embedding{suffix}"
                    )
        if is_generator and model.head.weights and len(own) == 2:
            self._moved[f"{prefix}head"] = {"0": own["0"]}
            self._moved[f"{prefix}head/pointer/query"] = f"{prefix}layers/pointer/query"
            return {"0": own["1"]}
        return own

    def _find(self, path: str) -> str:
        for spelling in (path, re.sub(r"\bgenerator(?=_\d|/|$)", "pretrained_generator", path)):
            if found := layouts.old_path(spelling, self._store.has_path):
                return found
        return path

    def _reordered(self, optimizer: Any, entry: Any) -> Any:
        """Return an optimizer's state, which is stored in the order of its weights."""
        positions = {id(variable): place for place, variable in enumerate(optimizer.variables)}
        stored_places = dict(positions)
        inner = getattr(optimizer, "inner_optimizer", optimizer)
        if not inner.built or not len(entry):
            return entry
        weights = old_order = list(inner._trainable_variables)
        for order in self._model_orders:
            old_order = layouts.in_order(old_order, order)
        for name, slots in vars(inner).items():
            is_slots = isinstance(slots, list) and len(slots) == len(weights)
            if is_slots and name not in ("_variables", "_trainable_variables"):
                slot_of = dict(zip(map(id, weights), slots, strict=True))
                ordered = [slot_of[id(weight)] for weight in old_order]
                places = sorted(positions[id(slot)] for slot in slots if id(slot) in positions)
                if name == "_squares" and len(entry) > len(positions):
                    # Muon took every matrix of a checkpoint for a table, and kept squares for it.
                    places = list(range(len(entry) - len(weights), len(entry)))
                else:
                    ordered = [slot for slot in ordered if id(slot) in positions]
                stored_places |= {
                    id(slot): place for slot, place in zip(ordered, places, strict=True)
                }
        return {str(place): entry[str(stored_places[key])] for key, place in positions.items()}
