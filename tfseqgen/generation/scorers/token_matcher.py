"""The part of a discriminator that sees what a reply leaves out of its prompt, or adds to it."""

from typing import Any

import keras
import tensorflow as tf

_FIRST_LOGIT = -2.0  # Each cost begins near 0.1.
_LEARNING_RATE = 6e-3


class TokenMatcher(keras.layers.Layer):
    """Charges each token of a prompt or its reply that has no close match on the other side.

    A token costs (1 - its best cosine)^2, times a weight that is learned from its embedding. That
    takes seconds to learn, where a network takes many minutes to learn to compare two texts.

    Args:
        network_rate: the learning rate of the optimizer that it shares with a network. These few
            weights start from nothing, so a gain makes each of their steps count for more.
    """

    def __init__(self, width: int, network_rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.directions = self.add_weight(  # For the prompt's tokens, and then for the reply's.
            name="directions", shape=(2, width), initializer="zeros", autocast=False
        )
        gain = keras.initializers.Constant(_LEARNING_RATE / network_rate * width**0.5)
        self.gain = self.add_weight(
            name="gain", shape=(), initializer=gain, trainable=False, autocast=False
        )
        self.built = True

    def costs(
        self,
        prompts: tf.Tensor,
        prompt_mask: tf.Tensor,
        replies: tf.Tensor,
        reply_mask: tf.Tensor,
        *,
        learns: bool = True,
    ) -> tf.Tensor:
        """Return a cost for each token of the replies. What a reply lacks stands on its last.

        Args:
            prompts, replies: embeddings, [rows, length, width].
            prompt_mask, reply_mask: 1 for a token and 0 for padding, [rows, length].
            learns: with False, no gradient reaches its own weights.
        """
        directions = tf.convert_to_tensor(self.directions) * self.gain
        if not learns:
            directions = tf.stop_gradient(directions)
        prompts, replies = (
            tf.math.l2_normalize(tf.cast(x, tf.float32), axis=2) for x in (prompts, replies)
        )
        is_pair = prompt_mask[:, :, None] * reply_mask[:, None, :] > 0
        cosines = tf.where(is_pair, tf.matmul(prompts, replies, transpose_b=True), 0.0)
        of_prompts, of_replies = (tf.square(1 - tf.reduce_max(cosines, axis=x)) for x in (2, 1))
        left_out = _weights(prompts, directions[0]) * of_prompts * prompt_mask
        added = _weights(replies, directions[1]) * of_replies * reply_mask
        last = tf.math.count_nonzero(reply_mask, axis=1, dtype=tf.int32) - 1
        on_last = tf.one_hot(last, tf.shape(reply_mask)[1])
        return added + on_last * tf.reduce_sum(left_out, axis=1, keepdims=True)


def _weights(unit_vectors: tf.Tensor, direction: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(tf.reduce_sum(unit_vectors * direction, axis=2) + _FIRST_LOGIT)
