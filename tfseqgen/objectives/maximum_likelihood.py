from typing import Any

import keras
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Examples, Prompts
from tfseqgen.engine.logs import mean_log
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.objective import WITH_OWN_TARGETS, Objective, Prepared
from tfseqgen.objectives.rollout import draw_ids

# The key of the targets' token log-probabilities, where another loss has computed them already.
TARGET_LOG_PROBS = "target_log_probs"


@keras.saving.register_keras_serializable(package="tfseqgen")
class MaximumLikelihood(Objective):
    """Minimises -log P(target | source). Beside a reward, it holds the model to the data.

    It logs `nll`, in nats per token. The one that a `Trainer` adds for its `likelihood_weight` also
    takes prompts alone: the starting model's greedy outputs are then the targets.
    """

    takes = WITH_OWN_TARGETS
    suits_growth = learns_targets = True
    max_length: int | None = None  # Of those outputs.

    def __init__(self, *, weight: float = 1.0, to: str | None = None, **kwargs: Any) -> None:
        super().__init__(weight=weight, to=to, **kwargs)
        self.nll = mean_log("nll", higher_is_better=False)

    def check_examples(self, examples: Examples) -> None:
        if self.reference is None or not isinstance(examples, Prompts):
            super().check_examples(examples)

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        if "target_ids" in batch:
            return batch
        assert self.reference is not None
        condition = self.reference.condition(batch)
        ids = draw_ids(self.reference, condition, samplers.Greedy(), key, self.max_length)
        return batch.replace(target_ids=ids)

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        return likelihood_loss(model, prepared, self.nll, training=training)


def has_outputs_to_keep(model: Generator) -> bool:
    """Return whether a model's greedy outputs can stand in for targets. A base model's loop."""
    return model.backbone.is_trained and not model.continues_texts


def likelihood_loss(
    model: Generator, batch: Prepared, nll: keras.metrics.Mean, *, training: bool
) -> tf.Tensor:
    """Return the mean -log P of the batch's targets, and log that of their tokens in `nll`."""
    targets = batch["target_ids"]
    log_probs = batch.get(TARGET_LOG_PROBS)
    if log_probs is None:
        log_probs = model.token_log_probs(model.condition(batch), targets, training=training)
    tokens = tf.math.count_nonzero(targets, dtype=tf.float32)
    nll.update_state(-tf.reduce_sum(log_probs) / tokens, sample_weight=tokens)
    return -tf.reduce_mean(tf.reduce_sum(log_probs, axis=1))
