from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.errors import InputError, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.denoising import Denoising
from tfseqgen.objectives.drawing import draw_ids, sample_keys
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.sampler import Step
from tfseqgen.text import END_ID
from tfseqgen.text.batching import Batch, Column, addressed

_SPARE_TOKENS = 3


@keras.saving.register_keras_serializable(package="tfseqgen")
class BackTranslation(Denoising):
    """Rebuilds each real text from the model's own rendering of it in the other domain.

    No gradient passes through the rendering. It logs `back_translation`, in nats a token.

    Args:
        temperature: of the rendering, which is greedy without one.
        foreign_ratio: on two corpora, a rendering may not keep a word that is this many times as
            common where it comes from. With None, a copy is the easiest way there and back.
        drop, blank, shuffle: corrupt the rendering, as in `Denoising`.
    """

    log_name = "back_translation"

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
        super().__init__(drop=drop, blank=blank, shuffle=shuffle, **kwargs)
        if temperature is not None:
            require_positive("temperature", temperature)
        if foreign_ratio is not None and require_positive("foreign_ratio", foreign_ratio) <= 1:
            raise InputError(f"foreign_ratio must be above 1, not {foreign_ratio!r}")
        self.temperature, self.foreign_ratio = temperature, foreign_ratio

    def attach(self, model: Generator) -> None:
        self.require_two_domains(model)
        shape = (2, model.target_tokenizer.vocabulary_size)
        self.is_foreign = self.add_weight(
            name="is_foreign", shape=shape, initializer="zeros", trainable=False, autocast=False
        )

    def read_corpora(self, corpora: list[Column]) -> None:
        size = self.is_foreign.shape[1]
        shares = np.array([each.counts(size)[:size] / each.lengths.sum() for each in corpora])
        shares[:, : END_ID + 1] = 0  # However long the other corpus's texts, a rendering may end.
        if self.foreign_ratio is not None:
            self.is_foreign.assign(shares[::-1] > self.foreign_ratio * shares)

    def prepare(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Batch:
        real = batch["target_ids"]
        sampler: samplers.Sampler = samplers.Greedy()
        if self.temperature is not None:
            sampler = samplers.Random(temperature=self.temperature)
        sampler = _Barred(sampler, MASKED * self.is_foreign.value, 1 - batch["domain"])
        # One rendering that loops would otherwise hold up the whole batch.
        longest = tf.maximum(tf.shape(real)[1], tf.shape(batch["source_ids"])[1])
        keys = sample_keys(tf.shape(real)[0], key)
        sources = addressed(real, 1 - batch["domain"])
        rendered = draw_ids(model, sources, sampler, keys, longest + longest // 4 + _SPARE_TOKENS)
        return {**batch, "source_ids": self.noise(rendered, key)}

    def get_config(self) -> dict[str, Any]:
        settings = {"temperature": self.temperature, "foreign_ratio": self.foreign_ratio}
        return {**super().get_config(), **settings}


class _Barred(samplers.Sampler):
    """Adds a row of `penalties`, chosen by `domains`, to each output's log-probabilities."""

    def __init__(self, sampler: samplers.Sampler, penalties: tf.Tensor, domains: tf.Tensor) -> None:
        self.sampler, self.penalties, self.domains = sampler, penalties, domains

    def sample(
        self, step: Step, state: Any, keys: tf.Tensor, max_length: int
    ) -> samplers.Hypotheses:
        def barred(tokens: tf.Tensor, position: tf.Tensor, both: Any) -> tuple[tf.Tensor, Any]:
            log_probs, state = step(tokens, position, both[0])
            spare = [[0, 0], [0, log_probs.shape[1] - self.penalties.shape[1]]]
            return log_probs + tf.gather(tf.pad(self.penalties, spare), both[1]), (state, both[1])

        return self.sampler.sample(barred, (state, self.domains), keys, max_length)
