from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_count
from tfseqgen.ops.products import product

_IMPOSSIBLE = -1e9
# Slows what each word learns of its own jumps, beside what all words share.
_WORDS_SHARE = 0.06


class JumpPrior(keras.layers.Layer):
    """Models where the next word comes from, given where the last one did (Vogel et al., 1996).

    The logit of a jump depends on its length, and on the word that it leaves (He, 2007). All jumps
    past `max_jump` one way share a logit. It starts out uniform, which is IBM Model 1.
    """

    def __init__(self, width: int, max_jump: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_jump = require_count("max_jump", max_jump)
        self.logits = keras.layers.Dense(2 * max_jump + 1, kernel_initializer="zeros")
        self.logits.build((None, width))
        self.built = True

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        """Return each word's logits for the lengths from -max_jump to max_jump."""
        return self.logits(_WORDS_SHARE * vectors)

    def log_probs(self, logits: tf.Tensor, reachable: tf.Tensor) -> tf.Tensor:
        """Return log P(k | i) [batch, i, k], from each position's logits and a mask [batch, k]."""
        positions = tf.range(tf.shape(logits)[1])
        lengths = tf.clip_by_value(positions - positions[:, None], -self.max_jump, self.max_jump)
        # A product with a constant is far quicker than a gather, forwards and backwards.
        choices = tf.one_hot(lengths + self.max_jump, 2 * self.max_jump + 1, axis=1)
        logits = tf.transpose(product(tf.transpose(logits, [1, 0, 2]), choices), [1, 0, 2])
        return tf.nn.log_softmax(logits + tf.where(reachable, 0.0, _IMPOSSIBLE)[:, None])
