from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID, START_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.networks.backbone import State
from tfseqgen.ops.divergence import Logits

# What a head keeps of the condition, with a row for each output.
HeadState = dict[str, Any]
# From one position's hidden states [rows, width], the head's state, and the token that each row
# must write (or padding; [rows, 1] or [rows, 0]), to the next token's log-probabilities and to what
# each row's logits exceed them by. Its columns are padded to the samplers' blocks.
Predictor = Callable[[tf.Tensor, HeadState, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


class Decoded(NamedTuple):
    """A full pass over some targets: the float32 states [rows, length, width] that predict them."""

    backbone: Any
    hidden: tf.Tensor
    head_state: HeadState


class Head(keras.layers.Layer):
    """Runs a backbone on an output so far, and gives the distribution of the next token.

    Its methods are handed the backbone, which the model owns.

    Attributes:
        copies: whether it can write an id past the vocabulary, which stands for a source's word.
    """

    copies = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def start(self, backbone: Any, condition: Condition, training: bool) -> tuple[State, HeadState]:
        """Return the backbone's first state and the head's, with a row for each output."""
        if condition.ids is None:
            return backbone.start(condition.rows, None, training=training), {}
        state = backbone.start(condition.count, condition.ids, training=training)
        return condition.spread(state), {}

    def embed(self, backbone: Any, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        """Return the backbone's inputs for an output's ids [rows, length], or one step's [rows]."""
        return backbone.embed(ids)

    def decode(
        self, backbone: Any, condition: Condition, target_ids: tf.Tensor, training: bool
    ) -> Decoded:
        """Return the hidden state that each target token is predicted from."""
        state, head_state = self.start(backbone, condition, training)
        previous = tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        inputs = self.embed(backbone, previous, head_state)
        mask = tf.not_equal(target_ids, PADDING_ID)
        hidden = backbone.decode(state, inputs, mask, training=training)
        return Decoded(backbone, tf.cast(hidden, tf.float32), head_state)

    def logits(self, decoded: Decoded, allow_unknown: bool) -> tf.Tensor:
        """Return the logits [rows, length, vocabulary]."""
        raise NotImplementedError

    def log_probs(
        self, decoded: Decoded, ids: tf.Tensor, temperature: float, allow_unknown: bool
    ) -> tf.Tensor:
        """Return the log-probability of each id [rows, length], and 0 on padding."""
        raise NotImplementedError

    def factored_logits(self, backbone: Any, hidden: tf.Tensor) -> Logits:
        """Return the logits of states [tokens, width] as their factors, in the head's own order."""
        raise NotImplementedError

    def predictor(self, backbone: Any) -> Predictor:
        """Return the function that a sampler calls in each step."""
        raise NotImplementedError
