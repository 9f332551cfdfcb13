"""Models as SavedModels."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import keras
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine.paths import check_export_path
from tfseqgen.ops.gradients import without_gradients

FORMAT_VERSION = 1
TEXTS = tf.TensorSpec([None], tf.string)


class HasTables(Protocol):
    """A tokenizer, whose lookup tables an export must hold."""

    @property
    def tables(self) -> Sequence[tf.lookup.StaticHashTable]: ...


@without_gradients()
def export_functions(
    model: keras.Model,
    tokenizers: Sequence[HasTables],
    functions: Mapping[str, tuple[Callable, list[tf.TensorSpec]]],
    path: storage.PathLike,
    files: Mapping[str, bytes] | None = None,
    weights: Sequence[keras.Variable] = (),
) -> None:
    """Write a signature for each function, whose inputs take the names of its parameters.

    `weights` are any that the functions read beside the model's own.
    """
    check_export_path(path)
    signatures = {}
    for name, (function, specs) in functions.items():
        names = inspect.signature(function).parameters
        named = [tf.TensorSpec.from_spec(*pair) for pair in zip(specs, names, strict=True)]
        signatures[name] = tf.function(function, input_signature=named, autograph=False)
    module = tf.Module()
    module.serve = signatures["serving_default"]
    module.format_version = tf.Variable(FORMAT_VERSION, trainable=False)
    module.weights = [weight.value for weight in (*model.weights, *weights)]
    module.tables = [table for tokenizer in tokenizers for table in tokenizer.tables]
    with model.distribute_strategy.scope(), storage.atomic_path(path) as draft:
        tf.saved_model.save(module, str(draft), signatures=signatures)
        for name, data in (files or {}).items():
            (draft / name).write_bytes(data)
