import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Pairs, Preferences, TwoCorpora
from tfseqgen.data.ids import END_ID
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError, require_positive
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.maximum_likelihood import likelihood_loss
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.rollout import draw_ids
from tfseqgen.objectives.two_corpora import require_two_domains
from tfseqgen.objectives.unsupervised.denoising import Noise
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.sampler import Step
from tfseqgen.tokenizers.column import Column

_SPARE_TOKENS = 3


@keras.saving.register_keras_serializable(package="tfseqgen")
class BackTranslation(Objective):
    """Rebuilds each real text from the model's own rendering of it in the other domain.

    No gradient passes through the rendering. It logs `back_translation`, in nats per token.

    Args:
        temperature: of the rendering, which is greedy without one.
        foreign_ratio: on two corpora, a rendering may not keep a word that is this many times as
            common where it comes from. With None, a copy is the easiest way there and back.
        drop, blank, shuffle: corrupt the rendering, as in `Denoising`.
    """

    takes = (Pairs, Preferences, TwoCorpora)

    def __init__(
        self,
        *,
        temperature: float | None = None,
        foreign_ratio: float | None = 50.0,
        drop: float = 0.0,
        blank: float = 0.0,
        shuffle: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.noise = Noise(drop, blank, shuffle)
        self.nll = mean_log("back_translation", higher_is_better=False)
        if temperature is not None:
            require_positive("temperature", temperature)
        if foreign_ratio is not None and require_positive("foreign_ratio", foreign_ratio) <= 1:
            raise InputError(f"foreign_ratio must be above 1, not {foreign_ratio!r}")
        self.temperature = temperature
        self.foreign_ratio = foreign_ratio

    def attach(self, model: Generator) -> None:
        require_two_domains(model, "BackTranslation")
        shape = (2, model.target_tokenizer.vocabulary_size)
        self.is_foreign = self.add_weight(
            name="is_foreign", shape=shape, initializer="zeros", trainable=False, autocast=False
        )

    def read_corpora(self, corpora: list[Column]) -> None:
        size = self.is_foreign.shape[1]
        shares = np.array([ids.counts(size)[:size] / ids.lengths.sum() for ids in corpora])
        shares[:, : END_ID + 1] = 0  # However long the other corpus's texts, a rendering may end.
        if self.foreign_ratio is not None:
            self.is_foreign.assign(shares[::-1] > self.foreign_ratio * shares)

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        real, other_domain = batch["target_ids"], 1 - batch["domain"]
        sampler: samplers.Sampler = samplers.Greedy()
        if self.temperature is not None:
            sampler = samplers.Random(temperature=self.temperature)
        sampler = _Penalized(sampler, MASKED * self.is_foreign.value, other_domain)
        # One rendering that loops would otherwise hold up the whole batch.
        longest = tf.maximum(tf.shape(real)[1], tf.shape(batch["source_ids"])[1])
        limit = longest + longest // 4 + _SPARE_TOKENS
        rendered = draw_ids(model, Condition.of(real, other_domain), sampler, key, limit)
        return {**batch, "source_ids": self.noise(rendered, key)}

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        return likelihood_loss(model, prepared, self.nll, training=training)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **dataclasses.asdict(self.noise),
            "temperature": self.temperature,
            "foreign_ratio": self.foreign_ratio,
        }


class _Penalized(samplers.Sampler):
    """Adds a row of `penalties`, chosen by `domains`, to each output's log-probabilities."""

    def __init__(self, sampler: samplers.Sampler, penalties: tf.Tensor, domains: tf.Tensor) -> None:
        self.sampler = sampler
        self.penalties = penalties
        self.domains = domains

    def sample(
        self, step: Step, state: Any, keys: tf.Tensor, max_length: int
    ) -> samplers.Hypotheses:
        def penalized(
            tokens: tf.Tensor, position: tf.Tensor, carried: Any
        ) -> tuple[tf.Tensor, Any]:
            state, domains = carried
            log_probs, state = step(tokens, position, state)
            spare = [[0, 0], [0, log_probs.shape[1] - self.penalties.shape[1]]]
            return log_probs + tf.gather(tf.pad(self.penalties, spare), domains), (state, domains)

        return self.sampler.sample(penalized, (state, self.domains), keys, max_length)
