"""The forms in which users hand over a sequence of texts."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError

# A list, a NumPy array, a string tensor or a `tf.data.Dataset`, batched or not.
Texts = Iterable[str] | Iterable[bytes]


def as_texts(texts: Texts, name: str = "texts") -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError(f"{name} must be a sequence of texts, not one string: put it in a list")
    if isinstance(texts, tf.data.Dataset):
        flat = flat_dataset(texts, name)
        texts = [text for batch in flat.batch(4096).as_numpy_iterator() for text in batch]
    elif isinstance(texts, tf.Tensor):
        texts = np.atleast_1d(texts.numpy())
    if not isinstance(texts, Iterable):
        raise InputError(f"{name} must be a sequence of texts, not {type(texts).__name__}")
    return [_as_text(text, name, index) for index, text in enumerate(texts)]


def flat_dataset(texts: tf.data.Dataset, name: str) -> tf.data.Dataset:
    if not isinstance(texts.element_spec, tf.TensorSpec):
        raise InputError(f"{name} must be a dataset of strings, not {texts.element_spec}")
    if texts.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"{name} repeats for ever: drop `repeat()` and set `epochs`")
    return texts.unbatch() if texts.element_spec.shape.rank else texts


def check_same_count(**columns: list[str]) -> None:
    if len({len(texts) for texts in columns.values()}) > 1:
        counts = " but ".join(f"{len(texts)} {name}" for name, texts in columns.items())
        raise InputError(f"got {counts}: they must come in pairs")


def _as_text(text: object, name: str, index: int) -> str:
    if not isinstance(text, str | bytes):
        raise InputError(f"{name}[{index}] is {type(text).__name__}, not text")
    try:
        if isinstance(text, bytes):
            return text.decode()
        text.encode()  # Fails on a lone surrogate, which no tensor can hold.
    except UnicodeError as error:
        raise InputError(f"{name}[{index}] is not valid UTF-8: {error}") from error
    return str(text)
