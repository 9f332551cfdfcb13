from typing import Any

import keras
import tensorflow as tf

from tfseqgen.engine.logs import mean_log
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.objective import WITH_OWN_TARGETS, Objective, Prepared


@keras.saving.register_keras_serializable(package="tfseqgen")
class MaximumLikelihood(Objective):
    """Minimises -log P(target | source). Beside a reward, it holds the model to the data.

    It logs `nll`, in nats per token.
    """

    takes = WITH_OWN_TARGETS

    def __init__(self, *, weight: float = 1.0, to: str | None = None, **kwargs: Any) -> None:
        super().__init__(weight=weight, to=to, **kwargs)
        self.nll = mean_log("nll", higher_is_better=False)

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        return likelihood_loss(model, prepared, self.nll, training=training)


def likelihood_loss(
    model: Generator, batch: Prepared, nll: keras.metrics.Mean, *, training: bool
) -> tf.Tensor:
    """Return the mean -log P of the batch's targets, and log that of their tokens in `nll`."""
    targets = batch["target_ids"]
    log_probs = model.token_log_probs(model.condition(batch), targets, training=training)
    tokens = tf.math.count_nonzero(targets, dtype=tf.float32)
    nll.update_state(-tf.reduce_sum(log_probs) / tokens, sample_weight=tokens)
    return -tf.reduce_mean(tf.reduce_sum(log_probs, axis=1))
