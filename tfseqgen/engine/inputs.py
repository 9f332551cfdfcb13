"""The ways in which `fit` and `evaluate` take their texts."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.text.texts import as_sequence, check_same_count, pick

# Sequences in step: the first texts, the texts paired with them or None, and any further columns.
Corpus = tuple[Any, ...]


def as_corpus(x: Any, y: Any = None) -> Corpus:
    """From one or two sequences of texts, or from one `tf.data.Dataset` of pairs."""
    if y is None and isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
        if len(x.element_spec) != 2:
            raise InputError("a dataset must hold texts or (source, target) pairs")
        # One pass for both sides: a shuffled dataset has another order on the next.
        pairs = x if x.element_spec[0].shape.rank else x.batch(4096)
        flat = as_sequence(pairs.map(lambda *pair: tf.reshape(tf.stack(pair, axis=-1), [-1])))
        x, y = flat[::2], flat[1::2]
    if y is None:
        corpus: Corpus = (as_sequence(x), None)
    else:
        sources, targets = as_sequence(x, "sources"), as_sequence(y, "targets")
        check_same_count(sources=sources, targets=targets)
        corpus = (sources, targets)
    return corpus


def as_validation_corpus(data: Any, read: Callable[..., Corpus]) -> Corpus:
    """From Keras's `validation_data`: a tuple or list of the arguments, or the only one."""
    first = data[0] if isinstance(data, tuple | list) and data else None
    if isinstance(first, Iterable) and not isinstance(first, str | bytes | Mapping):
        if len(data) > 2:
            raise InputError("validation_data must be (sources, targets), or one sequence of texts")
        return read(*data)
    return read(data)


def split_corpus(corpus: Corpus, held_out: np.ndarray) -> tuple[Corpus, Corpus]:
    """The rows where the mask `held_out` is false, and those where it is true."""

    def select(mask: np.ndarray) -> Corpus:
        rows = np.flatnonzero(mask)
        return tuple(None if side is None else pick(side, rows) for side in corpus)

    return select(~held_out), select(held_out)
