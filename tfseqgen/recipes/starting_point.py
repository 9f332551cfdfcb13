"""The way back for a model that a recipe trains in place."""

import copy
from typing import Any, Self

from tfseqgen.engine.keep_best import assign_trained, trained_values
from tfseqgen.errors import DivergenceError
from tfseqgen.generation.generator import Generator


class StartingPoint:
    """Holds a model's state, and restores it if the `with` block ends in a divergence."""

    def __init__(self, model: Generator) -> None:
        self._model = model
        # A vocabulary that grows replaces these parts.
        self._parts = copy.copy(model.preprocessor), model.backbone, model.head
        self._weights = trained_values(model)
        self._learned = model.learned_sources, model.corpus

    def restore(self) -> None:
        """Give the model the tokens, the weights and the memory of its data that it had."""
        model = self._model
        model.take_parts(*self._parts)
        assign_trained(model, self._weights)
        model.learned_sources, model.corpus = self._learned
        if model.head.copies:
            model.head.max_length = model.max_length

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if isinstance(error, DivergenceError):
            self.restore()
