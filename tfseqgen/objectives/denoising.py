import dataclasses
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.maximum_likelihood import MaximumLikelihood
from tfseqgen.objectives.noise import Noise
from tfseqgen.text.batching import Batch


@keras.saving.register_keras_serializable(package="tfseqgen")
class Denoising(MaximumLikelihood):
    """Rebuilds each real text from a corrupted copy. It logs `denoising`, in nats a token.

    Args:
        drop, blank: the shares of words that are left out, and that are hidden.
        shuffle: the most places that a word moves.
    """

    needs_pairs = False
    log_name = "denoising"

    def __init__(
        self, *, drop: float = 0.1, blank: float = 0.1, shuffle: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.noise = Noise(drop, blank, shuffle)

    def attach(self, model: Generator) -> None:
        if not getattr(model, "shares_vocabulary", False):
            raise InputError(f"{type(self).__name__} needs a Seq2Seq with one tokenizer")

    def prepare(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Batch:
        return {**batch, "source_ids": self.noise(batch["target_ids"], key)}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **dataclasses.asdict(self.noise)}
