from typing import Any

import keras
import tensorflow as tf

from tfseqgen.generation.generator import Generator, source_ids_of
from tfseqgen.objectives.objective import Objective
from tfseqgen.text.batching import Batch


@keras.saving.register_keras_serializable(package="tfseqgen")
class MaximumLikelihood(Objective):
    """-mean log P(target | source). Beside a reward, it holds the model to the data.

    It logs `nll`, the same for each token.
    """

    needs_targets = needs_pairs = True
    log_name = "nll"

    def __init__(self, *, weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(weight=weight, **kwargs)
        self.nll = keras.metrics.Mean(name=self.log_name)

    def loss(self, model: Generator, prepared: Batch, *, training: bool) -> tf.Tensor:
        targets = prepared["target_ids"]
        log_probs = model.token_log_probs(source_ids_of(prepared), targets, training=training)
        tokens = tf.math.count_nonzero(targets, dtype=tf.float32)
        self.nll.update_state(-tf.reduce_sum(log_probs) / tokens, sample_weight=tokens)
        return -tf.reduce_mean(tf.reduce_sum(log_probs, axis=1))
