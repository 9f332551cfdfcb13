from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import require_count
from tfseqgen.ops.rows import take_rows


def table_initializer(width: int) -> keras.initializers.Initializer:
    """Return the initializer of embeddings that are scaled by the root of their width."""
    return keras.initializers.RandomNormal(stddev=0.5 * width**-0.5)


@keras.saving.register_keras_serializable(package="tfseqgen")
class TokenEmbedding(keras.layers.Layer):
    """Ids to vectors, with a Keras mask on padding (id 0). `table` can serve as output weights.

    >>> TokenEmbedding(100, 16)(tf.constant([[7, 8, 0]])).shape
    TensorShape([1, 3, 16])
    """

    def __init__(self, vocabulary_size: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = require_count("vocabulary_size", vocabulary_size)
        self.width = require_count("width", width)
        self.table = self.add_weight(
            name="table",
            shape=(vocabulary_size, width),
            initializer=table_initializer(width),
            autocast=False,
        )
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        vectors = take_rows(tf.convert_to_tensor(self.table), tf.cast(ids, tf.int32))
        return tf.cast(vectors * self.width**0.5, self.compute_dtype)

    def mix(self, probabilities: tf.Tensor) -> tf.Tensor:
        """Return the expected vector under each distribution over the ids, [..., vocabulary]."""
        vectors = tf.tensordot(probabilities, tf.convert_to_tensor(self.table), axes=1)
        return tf.cast(vectors * self.width**0.5, self.compute_dtype)

    def compute_mask(self, ids: tf.Tensor, previous_mask: tf.Tensor | None = None) -> tf.Tensor:
        return keras.ops.not_equal(ids, PADDING_ID)

    def compute_output_shape(self, ids_shape: tuple) -> tuple:
        return (*ids_shape, self.width)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "width": self.width,
        }
