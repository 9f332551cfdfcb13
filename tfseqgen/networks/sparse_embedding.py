from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_count
from tfseqgen.ops.memory import require_memory


class SparseEmbedding(keras.layers.Layer):
    """An embedding table whose training step, with `SparseAdam`, costs only the rows it uses."""

    def __init__(self, rows: int, width: int, *, spread: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        size = require_count("rows", rows) * require_count("width", width)
        require_memory(size, f"a table of width {width}", copies=2)
        self.table = self.add_weight(
            name="table",
            shape=(rows, width),
            initializer=keras.initializers.RandomNormal(stddev=spread),
            autocast=False,
        )
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.table.value, ids)
