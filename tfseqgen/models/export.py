"""Models as SavedModels."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import keras
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.losses.gradients import without_gradients
from tfseqgen.models.generation import Writer, row_keys, text_hashes
from tfseqgen.text import Tokenizer

FORMAT_VERSION = 1
TEXTS = tf.TensorSpec([None], tf.string)
_PARTS = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|variables(/variables\.(index|data-\d+-of-\d+))?"
)


def check_export_path(path: storage.PathLike) -> None:
    """An export replaces its whole folder, so that may hold nothing but an earlier export."""
    storage.check_writable(path, folder=True)
    if Path(path).is_dir():
        is_export = (Path(path) / "saved_model.pb").exists()
        for entry in Path(path).rglob("*"):
            name = entry.relative_to(path).as_posix()
            if not (is_export and _PARTS.fullmatch(name)):
                raise InputError(f"{path}: holds {name}, and is not an export; choose a new folder")


def export_generator(writer: Writer, default_domain: int, path: storage.PathLike) -> None:
    domains = {f"to_{name}": index for index, name in enumerate(writer.model.domains)}
    functions = {
        name: (_server(writer, domain), [TEXTS])
        for name, domain in {"serving_default": default_domain, **domains}.items()
    }
    export_functions(writer.model, writer.model.tokenizers(), functions, path)


def _server(writer: Writer, domain: int) -> Callable:
    fixed_seed = getattr(writer.sampler, "seed", None)

    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        seed = tf.random.uniform([], 0, 2**62, tf.int64) if fixed_seed is None else fixed_seed
        outputs, log_probs, _ = writer.graph(text, row_keys(text_hashes(text), seed), domain)
        answer = {"text": outputs[:, 0], "log_prob": log_probs[:, 0]}
        if writer.sampler.n_best > 1:
            answer.update(n_best_text=outputs, n_best_log_prob=log_probs)
        return answer

    return serve


@without_gradients()
def export_functions(
    model: keras.Model,
    tokenizers: Sequence[Tokenizer],
    functions: Mapping[str, tuple[Callable, list[tf.TensorSpec]]],
    path: storage.PathLike,
) -> None:
    """Write a signature for each function, whose inputs take the names of its parameters."""
    check_export_path(path)
    signatures = {}
    for name, (function, specs) in functions.items():
        names = inspect.signature(function).parameters
        named = [tf.TensorSpec.from_spec(*each) for each in zip(specs, names, strict=True)]
        signatures[name] = tf.function(function, input_signature=named, autograph=False)
    module = tf.Module()
    module.serve = signatures["serving_default"]
    module.format_version = tf.Variable(FORMAT_VERSION, trainable=False)
    module.weights = [weight.value for weight in model.weights]
    module.tables = [tokenizer.table for tokenizer in tokenizers]
    with model.distribute_strategy.scope(), storage.atomic_path(path) as draft:
        tf.saved_model.save(module, str(draft), signatures=signatures)
