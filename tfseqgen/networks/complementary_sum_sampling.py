from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_count
from tfseqgen.networks.precision import full_precision
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.ops.softmax import log_normalizer, log_normalizer_in_blocks


@keras.saving.register_keras_serializable(package="tfseqgen")
class ComplementarySumSampling(keras.layers.Layer):
    """A softmax over a large vocabulary, with a sampled normaliser (Botev et al., 2017).

    In training, the sum is exact over the batch's own words, and the rest of it is estimated
    without bias from words drawn uniformly, without replacement. The log of that estimate is
    biased, so outside training the sum is over the whole vocabulary.

    >>> head = ComplementarySumSampling(50_000, 8, num_samples=100)
    >>> head(tf.ones([3, 8]), tf.constant([5, 7, 5]), training=True).shape  # log P(word | vector)
    TensorShape([3])

    Its gradients are sparse: train it with `optimizers.SparseAdam`.

    Args:
        vocabulary_size: the biases start from Zipf's law, which suits ids in order of frequency.
        width: of the vectors that it is given.
        num_samples: words to draw. With None it is the full softmax in training too.
    """

    @full_precision
    def __init__(
        self, vocabulary_size: int, width: int, *, num_samples: int | None = 1000, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = require_count("vocabulary_size", vocabulary_size)
        self.width = require_count("width", width)
        self.num_samples = (
            None if num_samples is None else require_count("num_samples", num_samples)
        )
        self.vectors = SparseEmbedding(vocabulary_size, width, spread=0.02)
        self.biases = self.add_weight(
            name="biases",
            shape=(vocabulary_size,),
            initializer=lambda shape, dtype: -tf.math.log(tf.range(1, shape[0] + 1, dtype=dtype)),
            autocast=False,
        )
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def call(self, hidden: tf.Tensor, targets: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return log P(target | hidden), for `hidden` [rows, width] and `targets` [rows]."""
        vectors, biases = self.rows(targets)
        scores = tf.reduce_sum(hidden * vectors, axis=1) + biases
        return scores - self.log_normalizer(hidden, targets, training=training)

    def rows(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the vectors and biases of words: a score is hidden . vector + bias."""
        return self.vectors(ids), tf.gather(self.biases.value, ids)

    def log_normalizer(
        self, hidden: tf.Tensor, batch_ids: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """Return log sum exp(score) for each row of `hidden`."""
        if not training:
            return log_normalizer_in_blocks(hidden, *self.rows(tf.range(self.vocabulary_size)))
        ids, log_weights = self.draw(batch_ids)
        vectors, biases = self.rows(ids)
        return log_normalizer(hidden, vectors, biases + log_weights)

    def draw(self, batch_ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Draw the words to sum over, the batch's first, and the log of each one's weight."""
        exact = tf.unique(tf.cast(tf.reshape(batch_ids, [-1]), tf.int32)).y
        others = self.vocabulary_size - tf.size(exact)
        count = tf.minimum(self.num_samples or self.vocabulary_size, others)
        keys = tf.random.stateless_uniform(
            [self.vocabulary_size], tf.cast(self.seeds.next(), tf.int32)
        )
        keys = tf.tensor_scatter_nd_update(keys, exact[:, None], tf.fill(tf.shape(exact), -1.0))
        drawn = tf.math.top_k(keys, count, sorted=False).indices
        log_weight = tf.math.log(tf.cast(others, tf.float32) / tf.cast(count, tf.float32))
        log_weights = tf.pad(tf.fill([count], log_weight), [[tf.size(exact), 0]])
        return tf.concat([exact, drawn], axis=0), log_weights

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "width": self.width,
            "num_samples": self.num_samples,
        }
