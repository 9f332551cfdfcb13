import math
from collections.abc import Callable
from typing import Any, Literal, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.networks.options import PEAK_RATES, TRAINED_SHARE
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.networks.training_defaults import FROM_SCRATCH, TrainingDefaults
from tfseqgen.ops.rows import select_rows
from tfseqgen.optimizers import Muon

# Nested tensors whose first axis is the rows, so that a sampler can repeat, drop and reorder them.
State = Any
Purpose = Literal["likelihood", "fine_tuning", "scoring", "critic"]

_TOLERANCE = 1e-3


class Backbone(keras.layers.Layer):
    """A network from token ids to hidden states. A generator or a scorer adds a head to one.

    A subclass defines `start`, `decode` and `step`, and `check` tells whether they agree. The
    condition is the source of an encoder-decoder, or the prompt of a decoder-only network. Ids are
    padded on the right with `text.PADDING_ID`.

    To be saved, a subclass must be registered with Keras and hand its `**kwargs` on. It needs a
    `get_config` only if its arguments are more than numbers and strings.

    Args:
        vocabulary_size: of the tokenizer of the outputs.
        width: of the embeddings and of the hidden states.

    Attributes:
        condition_vocabulary_size: that of the outputs, unless a subclass embeds another.
        is_trained: whether it has learned anything, which a new model's rate would wipe out.
        can_grow: whether its config has the sizes of its vocabularies, for `fit` to raise.
        has_encoder: whether it offers `encode` and `start_from`, as the built-in ones do.
        has_dropout: False promises that `training` changes nothing in a pass.
        max_positions: the most tokens that it can read: of each side if it has an encoder, and
            else of a prompt and its completion together.
    """

    built: bool
    training_defaults: TrainingDefaults = FROM_SCRATCH
    is_trained = False
    can_grow = False
    has_encoder = False
    has_dropout = True
    max_positions: float = math.inf

    def __init__(self, vocabulary_size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.condition_vocabulary_size = vocabulary_size
        self.width = width
        self.embedding: Any = self.make_embedding()

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        """Read the conditions, and give the state of each row before its first output.

        It runs once for a condition, however many outputs share it.

        Args:
            rows: their number, as a scalar tensor.
            condition: padded ids [rows, length], or None for a language model on plain texts.
        """
        raise NotImplementedError

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """Return hidden states [rows, length, width], each from the inputs up to its own.

        Args:
            state: from `start`.
            inputs: embeddings [rows, length, width].
            mask: false on padding, [rows, length]. What comes out there is never read.
        """
        raise NotImplementedError

    def step(self, state: State, inputs: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, State]:
        """Run one position of `decode`. Return its hidden states [rows, width] and the next state.

        The next state has the structure of this one, and its tensors may grow.

        Args:
            inputs: embeddings [rows, width].
            position: how many steps have come before, as a scalar tensor.
        """
        raise NotImplementedError

    def stepper(self) -> Callable[[State, tf.Tensor, tf.Tensor], tuple[tf.Tensor, State]]:
        """Return `step` for one search, after any work that all of its steps share."""
        return self.step

    def make_embedding(self) -> keras.layers.Layer | None:
        """Make the layer `embedding`, which `embed` and `output_table` read."""
        return TokenEmbedding(self.vocabulary_size, self.width, name="target_embedding")

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        """Return vectors [..., width], for ids [...] or for probabilities [..., vocabulary]."""
        if tokens.dtype.is_floating:
            return self.embedding.mix(tokens)
        return tf.identity(self.embedding(tokens))  # Without Keras's mask: ours are explicit.

    def output_table(self) -> tf.Tensor:
        """Return the weights [vocabulary, width] from hidden states to logits: the embeddings."""
        return tf.convert_to_tensor(self.token_table())

    def token_table(self) -> keras.Variable:
        """Return the variable that holds the embeddings of the outputs' tokens."""
        return self.embedding.table

    def features_to_score(self, hidden: tf.Tensor) -> tf.Tensor:
        """Return what the head of a reward model or a discriminator reads of hidden states."""
        return hidden

    def longest_example(self) -> float:
        """Return the most tokens of a source and its target that this machine can train on."""
        return math.inf

    def default_optimizer(self, purpose: Purpose) -> keras.optimizers.Optimizer:
        """Make an optimizer at its peak rate: Muon, unless a subclass knows better.

        Args:
            purpose: "likelihood" for a generator's `fit`, "fine_tuning" for a `Trainer`, "scoring"
                for a reward model or a discriminator, or "critic" for the Wasserstein loss.
        """
        return Muon(PEAK_RATES[purpose], weight_decay=0.1 if purpose == "likelihood" else None)

    def likelihood_rate(self) -> float:
        """Return the peak learning rate for `fit`.

        A new model's rate would wipe out what a trained one knows, within a dozen steps.
        """
        peak = float(self.default_optimizer("likelihood").learning_rate.numpy())
        return peak * TRAINED_SHARE if self.is_trained else peak

    def least_preference_rate(self) -> float | None:
        """Return a floor for the learning rate of DPO, which bears more than RL's noisy steps."""
        return None

    def copy(self) -> Self:
        """Return an independent backbone with the same weights."""
        copy = type(self).from_config(self.get_config())
        copy.build_weights()
        for theirs, ours in zip(copy.weights, self.weights, strict=True):
            theirs.assign(ours)  # One at a time, or a large model would be held three times.
        copy.is_trained = self.is_trained
        return copy

    def snapshot(self) -> Self:
        """Return a copy that is never trained, and so may share the weights that are frozen."""
        return self.copy()

    def call(
        self, ids: tf.Tensor, condition: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        """Return hidden states [rows, length, width], from padded ids and their conditions."""
        state = self.start(tf.shape(ids)[0], condition, training=training)
        mask = tf.not_equal(ids, PADDING_ID)
        return self.decode(state, self.embed(ids), mask, training=training)

    def build_weights(self) -> None:
        """Make the weights now: Keras's layers would wait for their first call."""
        if not self.built:
            self.call(tf.constant([[START_ID]]), tf.constant([[END_ID]]))
            self.built = True

    def check(self, *, conditional: bool = True) -> None:
        """Raise `InputError` unless steps equal the full pass, and rows and padding stay apart.

        Args:
            conditional: False checks it with no condition, as a language model on plain texts.
        """
        self.build_weights()
        ids = _probe_ids([4, 2], self.vocabulary_size)
        mask = ids.numpy() != PADDING_ID
        condition = _probe_ids([5, 2], self.condition_vocabulary_size) if conditional else None
        whole = tf.cast(self.call(ids, condition), tf.float32).numpy()
        if whole.shape != (*ids.shape, self.width):
            raise InputError(f"decode must give [rows, length, {self.width}], not {whole.shape}")

        state = self.start(tf.constant(2), condition)
        if any(part.shape[:1] != [2] for part in tf.nest.flatten(state)):
            raise InputError("the first axis of every tensor of the state must be the rows")
        swapped = tf.constant([1, 0])
        state = select_rows(state, swapped)
        for position in range(ids.shape[1]):
            inputs = self.embed(tf.gather(ids[:, position], swapped))
            hidden, state = self.step(state, inputs, tf.constant(position))
            real = mask[:, position]
            _require_close(
                tf.gather(hidden, swapped).numpy()[real],
                whole[real, position],
                f"step differs from decode at position {position}",
            )
        alone = self.call(ids[1:, :2], None if condition is None else condition[1:, :2])
        _require_close(alone.numpy(), whole[1:, :2], "padding or another row changes the result")


def _probe_ids(lengths: list[int], vocabulary_size: int) -> tf.Tensor:
    ids = np.random.default_rng(0).integers(UNKNOWN_ID, vocabulary_size, [2, max(lengths)])
    return tf.where(tf.sequence_mask(lengths), ids.astype(np.int32), PADDING_ID)


def _require_close(actual: np.ndarray, expected: np.ndarray, fault: str) -> None:
    gap = np.abs(actual.astype(np.float32) - expected).max()
    if not gap <= _TOLERANCE * max(np.abs(expected).max(), 1):
        raise InputError(f"{fault}, by {gap:.3g}")
