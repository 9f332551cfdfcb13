from collections.abc import Sequence

import numpy as np

from tfseqgen import storage
from tfseqgen.tokenizers.word_tokenizer import JOINER


def write_word2vec(words: Sequence[str], vectors: np.ndarray, path: storage.PathLike) -> None:
    """Write vectors in word2vec's text format. Of two tokens spelled alike, the first is kept."""
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        rows.setdefault(word.replace(JOINER, ""), row)
    numbers = " %.7g" * vectors.shape[1]
    storage.check_writable(path)
    with storage.atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{len(rows)} {vectors.shape[1]}\n")
        for word, row in rows.items():
            file.write(f"{word}{numbers % tuple(vectors[row].tolist())}\n")
