"""The ways in which `fit` and `evaluate` take their texts."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.cells import is_frame
from tfseqgen.data.conversations import Conversations, holds_conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts
from tfseqgen.data.tables.examples import read_table
from tfseqgen.data.texts import as_sequence
from tfseqgen.errors import InputError


def as_examples(
    x: Any, y: Any = None, *, single: Callable[[Any], Examples] = PlainTexts
) -> Examples:
    """Return the examples in one or two sequences of texts, a frame or a `tf.data.Dataset`.

    Args:
        single: what one sequence of texts is to this model.
    """
    if isinstance(x, Examples):
        if y is not None:
            raise InputError(f"{type(x).__name__} hold their own targets: pass nothing beside them")
        return x
    if y is not None:
        return Pairs(x, y)
    if is_frame(x):
        return read_table(x)
    if holds_conversations(x):
        return Conversations(x)
    if isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
        return _pairs_of_dataset(x)
    return single(x)


def as_pairs(x: Any, y: Any, *, needed_by: str) -> Pairs:
    """Return `as_examples(x, y)`, which must be pairs. The error names `needed_by`."""
    examples = as_examples(x, y)
    if not isinstance(examples, Pairs):
        raise InputError(f"{needed_by} needs targets as well as sources")
    return examples


def unpack_arguments(data: Any) -> tuple[Any, Any]:
    """Return `x` and `y` from Keras's `validation_data`: a tuple or list of them, or `x` alone."""
    if not (isinstance(data, tuple | list) and data) or holds_conversations(data):
        return data, None
    if isinstance(data[0], str | bytes | Mapping) or not isinstance(data[0], Iterable | Examples):
        return data, None  # A list of texts, or of ratings.
    if len(data) > 2:
        raise InputError("validation_data must be (sources, targets), or one sequence of texts")
    return data[0], data[1] if len(data) == 2 else None


def split_off_end(examples: Examples, share: float) -> tuple[Examples, Examples]:
    """Return the first examples and the last `share`, as Keras's `validation_split` does."""
    rows = np.arange(len(examples))
    kept = int(len(rows) * (1 - share))
    parts = examples.select(rows[:kept]), examples.select(rows[kept:])
    if not 0 < kept < len(rows):
        raise InputError(f"validation_split={share} leaves one part of {len(rows)} texts empty")
    return parts


def _pairs_of_dataset(dataset: tf.data.Dataset) -> Pairs:
    if len(dataset.element_spec) != 2:
        raise InputError("a dataset must hold texts or (source, target) pairs")
    # One pass for both sides: a shuffled dataset has another order on the next.
    pairs = dataset if dataset.element_spec[0].shape.rank else dataset.batch(4096)
    flat = as_sequence(pairs.map(lambda *pair: tf.reshape(tf.stack(pair, axis=-1), [-1])))
    return Pairs(flat[::2], flat[1::2])
