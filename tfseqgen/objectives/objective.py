from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import InputError, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.text.batching import Batch, Column


class Objective(keras.layers.Layer):
    """One term of a `Trainer`'s loss. It owns whatever it needs beside the model.

    A step calls `prepare`, outside the gradient tape, and then `loss`, inside it. Losses are means
    over sequences, so that the weights of different objectives compare. Keras metrics that an
    objective holds as attributes are logged.

    Args:
        to: the domain that it teaches the model to write. By default that is the last one on
            pairs, and both on two corpora.
    """

    needs_targets = False
    needs_pairs = False  # Otherwise a target may be any real text of the domain.
    needs_corpora = False
    needs_choices = False
    needs_mixed_lengths = False  # Otherwise a batch holds texts of one length, which is quicker.

    def __init__(self, *, weight: float = 1.0, to: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight = require_positive("weight", weight, or_zero=True)
        self.to = to
        self.built = True
        self.is_attached = False

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        """Those of its own weights that the trainer's optimizer moves with the model's."""
        return self.trainable_weights

    def attach(self, model: Generator) -> None:
        """Called once, when the trainer is made."""

    def read_corpora(self, corpora: list[Column]) -> None:
        """Called before training without pairs, with the ids of each domain's corpus."""

    def prepare(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Batch:
        """Draw samples and score them. `key` is an int64 that seeds this step's noise."""
        return batch

    def loss(self, model: Generator, prepared: Batch, *, training: bool) -> tf.Tensor:
        """A mean over the rows. A batch has the texts `source` and `target`, where there are any,
        and their padded `source_ids` and `target_ids`."""
        raise NotImplementedError

    def after_fit(self) -> None:
        """Called when `fit` has ended, to warn of anything amiss."""

    def take_error(self) -> BaseException | None:
        """An error that Python code raised inside the last step, for the trainer to raise."""
        return None

    def require_two_domains(self, model: Generator) -> None:
        if len(model.domains) != 2 or not model.shares_vocabulary:
            name = type(self).__name__
            raise InputError(f"{name} needs a Seq2Seq with two domains and one tokenizer")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "weight": self.weight, "to": self.to}
