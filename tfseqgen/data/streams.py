"""Running text, read a block at a time, so that neither a corpus nor a line need fit in memory."""

import collections
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from tfseqgen.data.encodings import Encoding
from tfseqgen.data.reading import MAX_LINE_BYTES, decode, open_bytes
from tfseqgen.data.texts import as_sequence, dataset_texts, flat_dataset
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

LINE_END = "\0"  # Stands among the words of a block. No file may hold it.
_BLOCK = 2**21


class TextFiles:
    """Files of running text, plain or gzipped, that a model reads as it goes."""

    def __init__(self, *paths: PathLike, encoding: Encoding = None) -> None:
        self._encoding = encoding
        self.paths = paths
        for path in paths:
            with open_bytes(path, self._encoding) as stream:
                if not stream.read(1):
                    raise InputError(f"{path}: the file is empty")

    def blocks(self) -> Iterator[str]:
        """Yield all the text, cut only at spaces and line ends."""
        for path in self.paths:
            rest, line = b"", 1
            with open_bytes(path, self._encoding) as stream:
                while more := stream.read(_BLOCK):
                    raw = rest + more
                    cut = max(map(raw.rfind, (b" ", b"\n", b"\t"))) + 1
                    raw, rest = raw[:cut], raw[cut:]
                    yield decode(raw, str(path), line)
                    line += raw.count(b"\n")
                    if len(rest) > MAX_LINE_BYTES:
                        limit = f"{MAX_LINE_BYTES >> 20} MB"
                        raise InputError(f"{path}, line {line}: has over {limit} with no space")
            yield decode(rest, str(path), line) + "\n"


def as_stream(texts: Any) -> Any:
    """Return texts in a form that can be read again and again.

    `TextFiles`, datasets and `Lines` are not loaded into memory.
    """
    if isinstance(texts, TextFiles):
        return texts
    return (
        flat_dataset(texts, "texts") if isinstance(texts, tf.data.Dataset) else as_sequence(texts)
    )


def word_blocks(texts: Any) -> Iterator[list[str]]:
    """Yield the words of `TextFiles`, a dataset or a list, with `LINE_END` after each line."""
    texts = as_stream(texts)
    if isinstance(texts, tf.data.Dataset):
        texts = dataset_texts(texts, "texts")
    for block in texts.blocks() if isinstance(texts, TextFiles) else _joined(texts):
        if words := block.replace("\n", f" {LINE_END} ").split():
            yield words


def count_words(texts: Any) -> collections.Counter[str]:
    counts: collections.Counter[str] = collections.Counter()
    for words in word_blocks(texts):
        counts.update(words)
    del counts[LINE_END]
    return counts


def _joined(texts: Iterable[str]) -> Iterator[str]:
    """Yield texts as blocks of lines. A very long text is cut at spaces."""
    parts, size = [], 0
    for text in texts:
        start = 0
        while start <= len(text):
            space = text.find(" ", start + _BLOCK)
            if space >= 0:
                end = space + 1
                parts.append(text[start:end])
            else:
                end = len(text) + 1
                parts.append(text[start:] + "\n")
            size += end - start
            start = end
            if size >= _BLOCK:
                yield "".join(parts)
                parts, size = [], 0
    yield "".join(parts)
