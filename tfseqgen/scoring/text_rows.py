from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.results.arrays import checked_rows


class TextRows:
    """Caches a function from texts to rows of numbers, so that each text is computed once."""

    def __init__(self, function: Callable[[list[str]], Any]) -> None:
        self._function = function
        self.known: dict[str, np.ndarray] = {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            rows = checked_rows(self._function(new), "the encoder's output", minimum=0)
            if len(rows) != len(new):
                raise InputError(f"the encoder gave {len(rows)} rows for {len(new)} texts")
            self.known.update(zip(new, rows, strict=True))
        return np.array([self.known[text] for text in texts])
