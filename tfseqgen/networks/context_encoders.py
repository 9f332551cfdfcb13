"""Ways for a word to see its sentence: embeddings [batch, length, width] and a mask to vectors."""

from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_choice, require_count
from tfseqgen.networks.recurrence import masked_lstm
from tfseqgen.networks.windows import window_mask, window_sum
from tfseqgen.ops.memory import require_memory

ENCODERS = ("embedding", "bilstm", "mean", "window")


def make_context_encoder(kind: str, width: int, radius: int) -> keras.layers.Layer:
    """Make one of the `ENCODERS`. Its `output_width` is that of the vectors that it gives."""
    if kind in ("window", "bilstm"):
        require_memory(2 * width**2, f"an encoder of width {width}", copies=2)
    if require_choice("encoder", kind, ENCODERS) == "window":
        return WindowEncoder(width, radius)
    return {"embedding": NoContext, "bilstm": BiLstmEncoder, "mean": MeanEncoder}[kind](width)


class NoContext(keras.layers.Layer):
    """Encodes a word as its own embedding."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_width = width
        self.built = True

    def call(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        return vectors


class MeanEncoder(keras.layers.Layer):
    """Encodes a word as its embedding beside the mean of the others, or zero with no others."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.output_width = 2 * width
        self.built = True

    def call(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        weights = tf.cast(present, vectors.dtype)[..., None]
        others = tf.reduce_sum(vectors * weights, axis=1, keepdims=True) - vectors
        count = tf.reduce_sum(weights, axis=1, keepdims=True) - 1
        return tf.concat([vectors, tf.math.divide_no_nan(others, count)], axis=2)


class BiLstmEncoder(keras.layers.Layer):
    """Encodes a word as the word's embedding beside the states of an LSTM from each end."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.recurrence = masked_lstm(width, both_ways=True)
        self.output_width = width + 2 * (width // 2)
        self.built = True

    def call(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        return tf.concat([vectors, self.recurrence(vectors, mask=present)], axis=2)


class WindowEncoder(keras.layers.Layer):
    """Encodes a word w as the sum, over the words c within `radius`, of relu(M [c; w]).

    M splits into a product for c and one for w, so each word needs them once. A word with no
    neighbours is read beside a context of zeros.
    """

    def __init__(self, width: int, radius: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.radius = require_count("window_radius", radius)
        self.output_width = width
        self.as_centre = keras.layers.Dense(width)
        self.as_context = keras.layers.Dense(width, use_bias=False)
        for layer in (self.as_centre, self.as_context):
            layer.build((None, width))
        self.built = True

    def call(self, vectors: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
        """Encode each word. `lines` is a mask, or numbers from 1 that keep a row's lines apart."""
        rows = tf.reshape(vectors, [-1, self.output_width])
        in_window = tf.reshape(window_mask(lines, self.radius), [-1, 2 * self.radius])
        centres = self.as_centre(rows)
        alone = 1 - tf.reduce_max(in_window, axis=1, keepdims=True)
        sums = window_sum(centres, self.as_context(rows), in_window) + tf.nn.relu(centres) * alone
        return tf.reshape(sums, [tf.shape(vectors)[0], tf.shape(vectors)[1], self.output_width])
