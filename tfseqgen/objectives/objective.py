import inspect
import warnings
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.errors import InputError, InputWarning, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.tokenizers.column import Column

# What `prepare` gives to `loss`.
Prepared = Mapping[str, Any]
ExampleTypes = tuple[type[Examples], ...]

WITH_OWN_TARGETS: ExampleTypes = (Pairs, PlainTexts, Preferences)
WITH_REAL_TEXTS: ExampleTypes = (*WITH_OWN_TARGETS, TwoCorpora)
# Objectives of the first release say what they take by attributes of these names.
_TYPES_BY_FLAG: dict[str, ExampleTypes] = {
    "needs_targets": WITH_REAL_TEXTS,
    "needs_pairs": (*WITH_OWN_TARGETS, Prompts),
    "needs_choices": (Preferences,),
    "needs_corpora": (TwoCorpora,),
}


class Objective(keras.layers.Layer):
    """One term of a `Trainer`'s loss. It owns whatever it needs beside the model.

    A step calls `prepare`, outside the gradient tape, and then `loss`, inside it. Losses are means
    over sequences, so that the weights of different objectives compare. Keras metrics that an
    objective holds as attributes are logged. For a loss on samples, see `RolloutObjective`.

    Args:
        to: the domain that it teaches the model to write. By default that is the last one on
            pairs, and both on two corpora.

    Attributes:
        takes: the types of `text.Examples` that it can learn from; by default all.
        needs_reference: whether it reads `reference`.
        reference: the trainer's frozen copy of the model, from when the trainer was made.
    """

    takes: ExampleTypes = (*WITH_REAL_TEXTS, Prompts)
    needs_reference = False
    needs_mixed_lengths = False  # Otherwise a batch holds texts of one length, which is quicker.
    reference: Generator | None = None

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
        if self.needs_reference and self.reference is None:  # In a training loop of the user's.
            self.reference = model.frozen_copy()

    def read_corpora(self, corpora: list[Column]) -> None:
        """Called before training on two corpora, with the ids of each domain's."""

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        """Work out what needs no gradient. `key` is an int64 that seeds this step's noise."""
        return batch

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        """A mean over the rows. A batch has the texts `source` and `target`, where there are any,
        and their padded `source_ids` and `target_ids`."""
        raise NotImplementedError

    def after_fit(self) -> None:
        """Called when `fit` has ended, to warn of anything amiss."""

    def take_error(self) -> BaseException | None:
        """An error that Python code raised inside the last step, for the trainer to raise."""
        return None

    def check_examples(self, examples: Examples) -> None:
        takes = self.takes
        for flag, types in _TYPES_BY_FLAG.items():
            if getattr(self, flag, False):
                takes = tuple(each for each in takes if each in types)
        if isinstance(examples, takes):
            return
        name = type(self).__name__
        if isinstance(examples, Prompts) and Pairs in takes:
            raise InputError(f"{name} needs targets as well as sources")
        wanted = " or ".join(each.description for each in takes)
        raise InputError(f"{name} needs {wanted}, and was given {examples.description}")

    def checked_loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        name, weights = type(self).__name__, len(self.weights_to_train)
        loss = self.loss(model, prepared, training=training)
        shape = getattr(loss, "shape", ())
        if loss is None or (
            tf.TensorShape(shape).rank and tf.TensorShape(shape).num_elements() != 1
        ):
            found = "None" if loss is None else f"the shape {shape}"
            raise InputError(f"{name}.loss must give one number, a mean over the rows, not {found}")
        if training and len(self.weights_to_train) > weights:  # The optimizer has its own already.
            raise InputError(
                f"{name} has a layer that was not built: build it in attach(model), as in "
                "self.head.build((None, model.backbone.width))"
            )
        return loss

    def warn_of_unsaved_arguments(self) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        named = [x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
        saved = self.get_config()
        if lost := [name for name in named if name not in saved]:
            warnings.warn(
                f"{type(self).__name__} is saved without {', '.join(lost)}: add it to get_config",
                InputWarning,
                stacklevel=3,
            )

    def require_two_domains(self, model: Generator) -> None:
        if len(model.domains) != 2 or not model.shares_vocabulary:
            name = type(self).__name__
            raise InputError(f"{name} needs a Seq2Seq with two domains and one tokenizer")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "weight": self.weight, "to": self.to}
