from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_count


class SparseEmbedding(keras.layers.Layer):
    """Ids to rows of a table. A step costs only those rows, with `optimizers.SparseAdam`."""

    def __init__(self, rows: int, width: int, *, spread: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = self.add_weight(
            name="table",
            shape=(require_count("rows", rows), require_count("width", width)),
            initializer=keras.initializers.RandomNormal(stddev=spread),
            autocast=False,
        )
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids)
