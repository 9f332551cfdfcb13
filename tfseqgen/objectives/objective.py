"""The base class of a `Trainer`'s losses."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.errors import InputError, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.migrations.weight_files import MigratingLayer
from tfseqgen.tokenizers.column import Column

# What `prepare` gives to `loss`.
Prepared = Mapping[str, Any]
ExampleTypes = tuple[type[Examples], ...]

WITH_OWN_TARGETS: ExampleTypes = (Pairs, PlainTexts, Preferences)
WITH_REAL_TEXTS: ExampleTypes = (*WITH_OWN_TARGETS, TwoCorpora)


class WarmUpLimits(NamedTuple):
    """What a trainer's `fit` passes on to an objective that trains a network of its own first."""

    minutes: float | None
    seed: int
    verbose: int | str


class Objective(MigratingLayer):
    """One term of a `Trainer`'s loss. It owns whatever it needs beside the model.

    A step calls `prepare`, outside the gradient tape, and then `loss`, inside it. Losses are means
    over sequences, so that the weights of different objectives compare. Keras metrics that an
    objective holds as attributes are logged. For a loss on samples, see `RolloutObjective`.

    Args:
        weight: the factor of this loss in the trainer's sum.
        to: the domain that it teaches the model to write. By default that is the last one on
            pairs, and both on two corpora.

    Attributes:
        takes: the types of `text.Examples` that it can learn from; by default all.
        needs_reference: whether it reads `reference`.
        suits_growth: whether the model may gain tokens and length after `attach`.
        learns_targets: whether it teaches the model to write the texts of the data.
        reference: the trainer's frozen copy of the model, from when the trainer was made.
        min_learning_rate, max_learning_rate: bounds on the rate of the trainer's default
            optimizer, or None.
        default_likelihood_weight: the weight of the `MaximumLikelihood` that the trainer adds
            beside it by default.
    """

    takes: ExampleTypes = (*WITH_REAL_TEXTS, Prompts)
    needs_reference = False
    suits_growth = False
    learns_targets = False
    needs_mixed_lengths = False  # Otherwise a batch holds texts of one length, which is quicker.
    reference: Generator | None = None
    min_learning_rate: float | None = None
    max_learning_rate: float | None = None
    default_likelihood_weight = 0.0

    def __init__(self, *, weight: float = 1.0, to: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.weight = require_positive("weight", weight, or_zero=True)
        self.to = to
        self.built = True
        self.is_attached = False

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        """The objective's own weights that the trainer's optimizer updates with the model's."""
        return self.trainable_weights

    def attach(self, model: Generator) -> None:
        """Check the model, and build any layers for it. Called once, when the trainer is made."""

    def adapt_to_model(self, model: Generator) -> None:
        """Fill in the defaults that depend on the model. Called once, after `attach`."""

    def adapt_to_examples(self, model: Generator, examples: Examples) -> None:
        """Fill in the defaults that depend on the data. Called once, with the trainer's first."""

    def own_columns(self, model: Generator, examples: Examples, columns: Columns) -> Columns:
        """Return any columns that its batches need beside the model's `columns`."""
        return {}

    def warm_up_share(self, examples: Examples) -> float:
        """Return the share of a `fit`'s minutes that `before_first_step` is to have."""
        return 0.0

    def before_first_step(self, model: Generator, examples: Examples, limits: WarmUpLimits) -> None:
        """Train a network of its own. Called in each `fit`, once any checkpoint is restored."""

    def read_corpora(self, corpora: list[Column]) -> None:
        """Read the ids of each domain's corpus. Called before training on two corpora."""

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        """Compute what needs no gradient. `key` is an int64 that seeds this step's noise."""
        return batch

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        """Return the loss, as a mean over the rows.

        A batch has the texts `source` and `target`, where there are any, and their padded
        `source_ids` and `target_ids`.
        """
        raise NotImplementedError

    def after_fit(self) -> None:
        """Warn of anything amiss. Called when `fit` has ended."""

    def check_examples(self, examples: Examples) -> None:
        """Raise `InputError` if the objective cannot learn from `examples`."""
        if isinstance(examples, self.takes):
            return
        name = type(self).__name__
        if isinstance(examples, Prompts) and Pairs in self.takes:
            raise InputError(f"{name} needs targets as well as sources")
        wanted = " or ".join(kind.description for kind in self.takes)
        raise InputError(f"{name} needs {wanted}, and was given {examples.description}")

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "weight": self.weight, "to": self.to}


def checked_loss(
    objective: Objective, model: Generator, prepared: Prepared, *, training: bool
) -> tf.Tensor:
    """Return an objective's loss, or raise `InputError` for the usual mistakes in writing one."""
    name, weight_count = type(objective).__name__, len(objective.weights_to_train)
    loss = objective.loss(model, prepared, training=training)
    shape = tf.TensorShape(getattr(loss, "shape", ()))
    if loss is None or (shape.rank and shape.num_elements() != 1):
        returned = "None" if loss is None else f"the shape {shape}"
        raise InputError(f"{name}.loss must give one number, a mean over the rows, not {returned}")
    if training and len(objective.weights_to_train) > weight_count:  # Too late for the optimizer.
        raise InputError(
            f"{name} has a layer that was not built: build it in attach(model), as in "
            "self.head.build((None, model.backbone.width))"
        )
    return loss


def check_config(objective: Objective) -> None:
    """Raise `InputError` if an objective's `get_config` leaves out an argument of its class."""
    parameters = inspect.signature(type(objective)).parameters.values()
    named = [x.name for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
    saved = objective.get_config()
    if lost := [name for name in named if name not in saved]:
        raise InputError(
            f"{type(objective).__name__} would be saved without {', '.join(lost)}: add that to "
            "its get_config, or save trainer.model alone"
        )
