"""The check that a `Trainer` has not ruined its model."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen import samplers
from tfseqgen.data.examples import Examples, Pairs, Preferences, Prompts, TwoCorpora
from tfseqgen.data.texts import pick
from tfseqgen.engine.keep_best import assign_trained, trained_values
from tfseqgen.errors import DivergenceError, InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.graphs import eagerly

# In nats per token. It is wide, since a reward may well make a model sure of other outputs.
_MARGIN = 20.0
_PROBE_LENGTH = 16  # In tokens, of the outputs that stand in for targets.


class DivergenceCheck(keras.callbacks.Callback):
    """At the end of a run that has diverged, restores the weights and raises `DivergenceError`.

    A run has diverged if the model's loss on some of the targets is far above both that of a
    uniform guess and its own at the start. With no targets, its outputs at the start serve.
    """

    def __init__(self, generator: Generator, examples: Examples) -> None:
        super().__init__()
        self._generator = generator
        self._examples = examples

    def on_train_begin(self, logs: Any = None) -> None:
        self._starting_weights = trained_values(self._generator)
        self._probes = self._choose_probes()

    def on_train_end(self, logs: Any = None) -> None:
        loss = self._loss()
        guess = math.log(self._generator.target_tokenizer.vocabulary_size)
        if abs(loss) <= guess + _MARGIN:
            return
        tuned_weights = trained_values(self._generator)
        assign_trained(self._generator, self._starting_weights)
        if abs(loss) <= self._loss() + _MARGIN:
            assign_trained(self._generator, tuned_weights)
            return
        raise DivergenceError(
            f"training diverged: the loss is {loss:.3g} nats per token, and a uniform guess has "
            f"{guess:.3g}. The model has its earlier weights again; lower the learning rate"
        )

    def _choose_probes(self) -> list[Sequence[str]]:
        """Return the arguments of `log_prob`: some sources and their targets, or plain texts."""
        examples, model = self._examples, self._generator
        sides = [examples.inputs]
        if isinstance(examples, Pairs):
            sides.append(examples.targets)
        elif isinstance(examples, Preferences):
            sides = [*sides, examples.chosen] if model.is_conditional else [examples.chosen]
        elif isinstance(examples, TwoCorpora):
            sides = list(examples.corpora.values())
        count = min(map(len, sides))
        rows = np.arange(0, count, math.ceil(count / model.backbone.training_defaults.probes))
        sides = [list(pick(texts, rows)) for texts in sides]
        if isinstance(examples, Prompts):
            limit = min(_PROBE_LENGTH, model.max_length)
            with eagerly(), warnings.catch_warnings(action="ignore", category=InputWarning):
                sides.append(model.generate(sides[0], sampler=samplers.Greedy(), max_length=limit))
        return sides

    def _loss(self) -> float:
        """Return the model's loss on the probes, in nats per token."""
        model = self._generator
        with eagerly(), warnings.catch_warnings(action="ignore", category=InputWarning):
            log_probs, counts = model.log_prob_and_tokens(model.read_examples(*self._probes))
        return float(-log_probs.sum() / counts.sum())
