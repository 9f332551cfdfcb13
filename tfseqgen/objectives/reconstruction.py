from typing import Any

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.errors import require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.policy_gradient import PolicyGradient
from tfseqgen.text import END_ID
from tfseqgen.text.batching import Batch, addressed

_COST_OF_A_MISS = 3.0  # In nats a token: more than twice the words could ever win back.


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reconstruction(PolicyGradient):
    """Rewards an output by how well its source can be rebuilt from it (Wang and Lee, 2018).

    The reward is log P(source | output) a token. The reconstructor is the model itself, writing
    the source's domain, and it learns from the same samples. The logs and the other arguments are
    those of `Reinforce`.

    Args:
        length: of an output, in tokens. Without one, the best reward goes to a copy of the source.
    """

    def __init__(self, *, length: int | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.length = None if length is None else require_count("length", length)

    def attach(self, model: Generator) -> None:
        self.require_two_domains(model)
        super().attach(model)

    def rewards(self, model: Generator, batch: Batch, ids: tf.Tensor, each: int) -> tf.Tensor:
        sources, domains = (tf.repeat(batch[x], each, axis=0) for x in ("source_ids", "domain"))
        log_probs = model.token_log_probs(addressed(ids, 1 - domains), sources)
        rewards = tf.reduce_sum(log_probs, 1) / tf.math.count_nonzero(sources, 1, dtype=tf.float32)
        if self.length is None:
            return rewards
        misses = tf.math.count_nonzero(ids > END_ID, axis=1, dtype=tf.float32) / self.length - 1
        return rewards - _COST_OF_A_MISS * tf.abs(misses)

    def loss(self, model: Generator, prepared: Batch, *, training: bool) -> tf.Tensor:
        domains, sources = prepared["source_ids"][:, 0], prepared["source_ids"][:, 1:]
        outputs = addressed(prepared["sample_ids"][:: self.num_samples], 1 - domains)
        log_probs = model.token_log_probs(outputs, sources, training=training)
        tokens_a_text = replicas.mean(tf.math.count_nonzero(sources, 1, dtype=tf.float32))
        rebuilding = -tf.reduce_mean(tf.reduce_sum(log_probs, 1)) / tokens_a_text
        return super().loss(model, prepared, training=training) + rebuilding

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "length": self.length}
