"""Where formats 1 and 2 kept a model's variables, and in what order.

They had two Transformers: one for models from scratch, and one for checkpoints. A generator held
its head's weights itself, and so did any model the layers of a backbone that it had built.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras

# Each is a list of substitutions, from today's path to that of the time.
Renames = list[tuple[str, str]]

_OF_BOTH: Renames = [
    (r"/output_projection\b", "/merge"),
    (r"/up_projection\b", "/expand"),
    (r"/down_projection\b", "/contract"),
    (r"(^|/)head/(domain_embedding|pointer|output_bias)\b", r"\1\2"),
]
_OF_A_NEW_TRANSFORMER: Renames = [
    (r"backbone/transformer/", "backbone/"),
    (r"/blocks/block(?=_\d|/)", "/blocks/transformer_block"),
    (r"(/blocks/\w+)/attention/", r"\1/self_attention/"),
    (r"/cross_attention/", "/memory_attention/"),
    (r"/feed_forward/(?=expand|contract)", "/"),
    (r"/embedding_dropout\b", "/dropout"),
    (r"/output_norm\b", "/norm"),
    (r"embedding/weight$", "embedding/table"),
    (r"/norm/weight$", "/norm/scale"),
    (r"/weight$", "/kernel"),
]
_OF_A_BUILT_BACKBONE: Renames = [
    (r"backbone/embedding\b", "target_embedding"),
    (r"backbone/", ""),
]
_NEW_DROPOUTS = ("Attention", "FeedForward")


def old_spellings(path: str) -> Iterator[str]:
    """Yield the paths that a variable or a layer may have had, with today's first."""
    yield path
    for renames in (_OF_BOTH, _OF_A_NEW_TRANSFORMER, _OF_A_BUILT_BACKBONE):
        for pattern, replacement in renames:
            path = re.sub(pattern, replacement, path)
        yield path


def old_path(path: str, is_stored: Callable[[str], bool]) -> str | None:
    """Return the path under which an old file has this variable, or None if it had none."""
    return next(filter(is_stored, old_spellings(path)), None)


def old_variable_order(
    layer: keras.layers.Layer, built_its_backbone: Callable[[Any], bool] = lambda model: True
) -> list[keras.Variable]:
    """Return the layer's `variables` in the old order. In format 1, no backbone was given."""
    variables, new_seeds = list(layer.variables), set()
    for part in _layers_in(layer):
        if has_old_layout(part):
            order = model_order(part, built_its_backbone=built_its_backbone(part))
            variables = in_order(variables, order)
        if type(part).__name__ in _NEW_DROPOUTS:
            new_seeds |= set(map(id, part.dropout.variables))
        elif hasattr(part, "output_dropout"):
            new_seeds |= set(map(id, part.output_dropout.variables))
    return [variable for variable in variables if id(variable) not in new_seeds]


def has_old_layout(layer: Any) -> bool:
    """Return whether it is a generator or a scorer, whose variables have moved."""
    return any(base.__name__ in ("Generator", "Scorer") for base in type(layer).__mro__)


def model_order(model: Any, *, built_its_backbone: bool) -> list[keras.Variable]:
    """Return the variables of a generator or a scorer in their old order."""
    is_generator = isinstance(model.head, keras.layers.Layer)
    of_backbone = model.backbone.variables
    if model.backbone.can_grow:  # One of the two that start from scratch.
        network = getattr(model.backbone, "transformer", model.backbone)
        names = ["embedding", "decoder", "source_embedding", "encoder"]
        if built_its_backbone and not is_generator:
            names = ["source_embedding", "encoder", "embedding", "decoder"]
        parts = filter(None, (getattr(network, name, None) for name in names))
        of_backbone = in_order(of_backbone, [x for part in parts for x in part.variables])
    if not is_generator:
        return [model.head, model.skipped_steps, *of_backbone]
    of_head = model.head.variables  # Its bias comes first, if it has one.
    return [*of_head[:1], model.skipped_steps, *of_backbone, *of_head[1:]]


def in_order(variables: Sequence[Any], order: Sequence[Any]) -> list[Any]:
    """Rearrange those of the variables that are in `order`, among the places that they hold."""
    present = set(map(id, variables))
    ordered = [variable for variable in order if id(variable) in present]
    moved, replacements = set(map(id, ordered)), iter(ordered)
    return [next(replacements) if id(variable) in moved else variable for variable in variables]


def _layers_in(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    return layer._flatten_layers()
