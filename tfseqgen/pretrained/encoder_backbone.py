import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.networks.backbone import State
from tfseqgen.networks.transformer.activations import ACTIVATIONS
from tfseqgen.networks.transformer.stack import StackOutput
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.pretrained.pooling import Pooling

_BASE_WIDTH = 768


@keras.saving.register_keras_serializable(package="tfseqgen")
class EncoderBackbone(CheckpointBackbone):
    """A pretrained encoder, which reads a condition and its text as one pair.

    Each state sees the whole pair, so it serves a scorer and has no `step`. Every text ends with
    our end token, which is the checkpoint's separator.

    Args:
        first, between: the special ids before a text, and between the two of a pair.
        second_type: the token type of a pair's second text.
    """

    origin = ""  # What it was just loaded from, which a run's record names as the parent.

    def __init__(
        self,
        config: Mapping[str, Any],
        id_map: IdMap,
        *,
        first: Sequence[int],
        between: Sequence[int],
        pooling: Pooling,
        second_type: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(config, id_map, **kwargs)
        self.first = tuple(first)
        self.between = tuple(between)
        self.second_type = second_type
        self.pooling = pooling

    @property
    def full_rate(self) -> float:
        """The family's rate, scaled from its base width: Adam's steps add up over the inputs."""
        return self.family.learning_rate * min(_BASE_WIDTH / self.width, 2)

    @property
    def longest_text(self) -> int:
        """The most tokens of one text, with its end token."""
        return self.architecture.max_positions - len(self.first)

    @property
    def longest_half_of_pair(self) -> int:
        return (self.longest_text - len(self.between[1:])) // 2

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        """Return the ids that come before each text."""
        parts = [tf.tile([list(self.first)], [rows, 1])]
        if condition is not None:
            parts.append(condition)
            if further := list(self.between[1:]):
                parts.append(tf.tile([further], [rows, 1]))
        return {"text" if condition is None else "pair": tf.concat(parts, axis=1)}

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        states = self._read(state, inputs, mask, training).padded()
        return states[:, -tf.shape(mask)[1] :]

    def sentence_embeddings(self, ids: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        return self.pooled(self.read(ids, training=training), training=training)

    def pooled(self, read: StackOutput, *, skipped: int = 0, training: bool = False) -> tf.Tensor:
        """Return each text's vector, from the states of all but its first `skipped` tokens."""
        pooled = self.pooling.pool(read.padded()[:, skipped:], read.packing.mask[:, skipped:])
        if self.architecture.projection_width:
            pooled = self.transformer.projection.project(pooled, self.mode(training))
            if self.pooling.projection_activation is not None:
                pooled = ACTIVATIONS[self.pooling.projection_activation](pooled)
        return tf.math.l2_normalize(pooled, axis=1) if self.pooling.normalizes else pooled

    def classifier_features(self, ids: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return what the checkpoint's own classification head reads."""
        states = self.read(ids, training=training).padded()
        pooled = self.transformer.pooler.project(states[:, 0], self.mode(training))
        return ACTIVATIONS[self.architecture.pooler_activation](pooled)

    def token_states(
        self, ids: tf.Tensor, *, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the last layer's padded states, and their mask."""
        read = self.read(ids, training=training)
        return read.padded(), read.packing.mask

    def read(self, ids: tf.Tensor, *, training: bool = False) -> StackOutput:
        """Return the states of texts, with the special token before each."""
        state = self.start(tf.shape(ids)[0], None)
        return self._read(state, self.embed(ids), tf.not_equal(ids, PADDING_ID), training)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "first": list(self.first),
            "between": list(self.between),
            "second_type": self.second_type,
            "pooling": dataclasses.asdict(self.pooling),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return super().from_config({**config, "pooling": Pooling(**config["pooling"])})

    def _read(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, training: bool
    ) -> StackOutput:
        (before,) = state.values()
        embedded = self.embed(before)
        if types := self.architecture.token_types:
            table = tf.convert_to_tensor(self.transformer.token_types.weight)
            embedded += table[0]
            inputs += table[min(self.second_type, types - 1) if "pair" in state else 0]
        inputs = tf.concat([embedded, inputs], axis=1)
        mask = tf.concat([tf.not_equal(before, PADDING_ID), mask], axis=1)
        return self.transformer.encoder.read(inputs, mask, {}, self.mode(training))
