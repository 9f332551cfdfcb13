from typing import Any, Unpack

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.engine import replicas
from tfseqgen.errors import require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.policy.reinforce import Reinforce, ReinforceOptions
from tfseqgen.objectives.rollout import Rollout
from tfseqgen.objectives.two_corpora import require_two_domains

_COST_OF_A_MISS = 3.0  # In nats per token: more than twice the words could ever win back.


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reconstruction(Reinforce):
    """Rewards an output by how well its source can be rebuilt from it (Wang and Lee, 2018).

    The reward is log P(source | output) per token. The reconstructor is the model itself, writing
    the source's domain, and it learns from the same samples. The logs and the other arguments are
    those of `Reinforce`.

    Args:
        length: of an output, in tokens. Without one, the best reward goes to a copy of the source.
    """

    needs_reward = False

    def __init__(self, *, length: int | None = None, **settings: Unpack[ReinforceOptions]) -> None:
        super().__init__(None, **settings)
        self.length = None if length is None else require_count("length", length)

    def attach(self, model: Generator) -> None:
        require_two_domains(model, "Reconstruction")

    def rewards(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> tf.Tensor:
        sources, domains = rollout.condition.spread((batch["source_ids"], batch["domain"]))
        log_probs = model.token_log_probs(Condition.of(rollout.ids, 1 - domains), sources)
        rewards = tf.reduce_sum(log_probs, 1) / tf.math.count_nonzero(sources, 1, dtype=tf.float32)
        if self.length is None:
            return rewards
        return rewards - _COST_OF_A_MISS * tf.abs(rollout.lengths / self.length - 1)

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        sources = prepared["source_ids"]
        first_samples = prepared["rollout"].ids[:: self.num_samples]
        way_back = Condition.of(first_samples, 1 - prepared["domain"])
        log_probs = model.token_log_probs(way_back, sources, training=training)
        mean_length = replicas.mean(tf.math.count_nonzero(sources, 1, dtype=tf.float32))
        rebuilding = -tf.reduce_mean(tf.reduce_sum(log_probs, 1)) / mean_length
        return super().loss(model, prepared, training=training) + rebuilding

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "length": self.length}
