"""The forms in which users hand over a sequence of texts."""

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from tfseqgen.data.cells import cell_text, is_frame, is_of_table_library, plain
from tfseqgen.data.lines import Lines, as_text
from tfseqgen.data.messages import is_messages
from tfseqgen.data.prompts import Chat, Prompt
from tfseqgen.errors import InputError
from tfseqgen.runtime import loaded_tensorflow

if TYPE_CHECKING:
    import tensorflow as tf

_TEXTS_AT_ONCE = 2048

# A list, `Lines`, a NumPy array, a frame's column, a string tensor or a `tf.data.Dataset`.
# Where the texts are prompts, each may be a list of messages.
Texts = Iterable[Prompt] | Iterable[bytes]


def is_dataset(value: object) -> TypeGuard["tf.data.Dataset"]:
    tensorflow = loaded_tensorflow()
    return tensorflow is not None and isinstance(value, tensorflow.data.Dataset)


def is_tensor(value: object) -> TypeGuard["tf.Tensor"]:
    tensorflow = loaded_tensorflow()
    return tensorflow is not None and isinstance(value, tensorflow.Tensor)


def as_texts(texts: Texts, name: str = "texts") -> list[str]:
    """Return any of the forms of `Texts` as a list of strings. `name` is for errors."""
    if isinstance(texts, str | bytes):
        raise InputError(f"{name} must be a sequence of texts, not one string: put it in a list")
    if is_dataset(texts):
        return list(dataset_texts(texts, name))
    if is_frame(texts):
        raise InputError(f"{name} is a whole table: pass one column, as table[NAME]")
    if is_of_table_library(texts):
        return [
            as_text(cell, name, index) if is_messages(cell) else cell_text(cell, f"{name}[{index}]")
            for index, cell in enumerate(map(plain, texts))
        ]
    if is_messages(texts):
        raise InputError(f"{name} must be a sequence, not one conversation: put it in a list")
    if is_tensor(texts):
        texts = np.atleast_1d(texts.numpy())
    if not isinstance(texts, Iterable):
        raise InputError(f"{name} must be a sequence of texts, not {type(texts).__name__}")
    return [as_text(text, name, index) for index, text in enumerate(texts)]


def as_sequence(texts: Texts, name: str = "texts") -> Sequence[str]:
    """Return a corpus as a sequence. A dataset or an iterator goes to the disk, as `Lines`."""
    if is_dataset(texts):
        return Lines(dataset_texts(texts, name))
    if isinstance(texts, Iterator):
        return Lines(texts, _name=name)
    return texts if isinstance(texts, Lines) else as_texts(texts, name)


def holds_chats(texts: Sequence[str]) -> bool:
    """Return whether any of these prompts is a conversation."""
    if isinstance(texts, Lines) and not texts.may_hold_chats:
        return False
    return any(isinstance(text, Chat) for text in texts)


def in_parts(texts: Iterable[str]) -> Iterator[list[str]]:
    """Yield texts a few thousand at a time, so that a corpus is never all in memory."""
    rest = iter(texts)
    return iter(lambda: list(itertools.islice(rest, _TEXTS_AT_ONCE)), [])


def pick(values: Any, rows: np.ndarray) -> Any:
    """Return some rows of a list, an array or `Lines`, as the same kind."""
    return values[rows] if isinstance(values, Lines | np.ndarray) else [values[x] for x in rows]


def spread_rows(total: int, count: int) -> np.ndarray:
    """Return up to `count` of `total` rows, evenly spaced, since a file may be sorted."""
    return np.linspace(0, total, min(count, total), endpoint=False).astype(int)


def spread(texts: Sequence[str], count: int) -> list[str]:
    """Return up to `count` texts, evenly spaced."""
    return list(pick(texts, spread_rows(len(texts), count)))


def is_filled(texts: Sequence[str]) -> np.ndarray:
    """Return a mask of the texts that are not blank."""
    return np.fromiter((bool(text.strip()) for text in texts), bool, len(texts))


def without_blanks(texts: Texts, name: str) -> Sequence[str]:
    sequence = as_sequence(texts, name)
    return pick(sequence, np.flatnonzero(is_filled(sequence)))


def drawn_rows(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` of `size` rows in a random order. None repeats before all have come."""
    return np.resize(rng.permutation(size), count)


def dataset_texts(texts: "tf.data.Dataset", name: str) -> Iterator[str]:
    batches = flat_dataset(texts, name).batch(256).as_numpy_iterator()
    for index, text in enumerate(text for batch in batches for text in batch):
        yield as_text(text, name, index)


def flat_dataset(texts: "tf.data.Dataset", name: str) -> "tf.data.Dataset":
    """Return a finite dataset of strings, unbatched."""
    import tensorflow as tf  # Here, so that plain texts never load it.

    if not isinstance(texts.element_spec, tf.TensorSpec):
        raise InputError(f"{name} must be a dataset of strings, not {texts.element_spec}")
    if texts.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError(f"{name} repeats for ever: drop `repeat()`; `fit` has `epochs`")
    return texts.unbatch() if texts.element_spec.shape.rank else texts


def check_same_count(**columns: Sized) -> None:
    if len({len(texts) for texts in columns.values()}) > 1:
        counts = " but ".join(f"{len(texts)} {name}" for name, texts in columns.items())
        raise InputError(f"got {counts}: they must come in pairs")
