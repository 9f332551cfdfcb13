import dataclasses
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Pairs, Preferences, TwoCorpora
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.maximum_likelihood import likelihood_loss
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.unsupervised.noise import Noise


@keras.saving.register_keras_serializable(package="tfseqgen")
class Denoising(Objective):
    """Rebuilds each real text from a corrupted copy. It logs `denoising`, in nats per token.

    Args:
        drop, blank: the shares of words that are left out, and that are hidden.
        shuffle: the most places that a word moves.
    """

    takes = (Pairs, Preferences, TwoCorpora)

    def __init__(
        self,
        *,
        drop: float = 0.1,
        blank: float = 0.1,
        shuffle: int = 2,
        weight: float = 1.0,
        to: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, to=to, **kwargs)
        self.noise = Noise(drop, blank, shuffle)
        self.nll = mean_log("denoising", higher_is_better=False)

    def attach(self, model: Generator) -> None:
        if not model.shares_vocabulary:
            raise InputError("Denoising needs a model with one tokenizer")

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        return {**batch, "source_ids": self.noise(batch["target_ids"], key)}

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        return likelihood_loss(model, prepared, self.nll, training=training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **dataclasses.asdict(self.noise)}
