import warnings
from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen import optimizers, samplers
from tfseqgen.engine import replicas
from tfseqgen.engine.guard import guarded_step
from tfseqgen.engine.text_model import add_counter
from tfseqgen.errors import (
    InputError,
    InputWarning,
    require_choice,
    require_count,
    require_positive,
)
from tfseqgen.generation.discriminator import Discriminator
from tfseqgen.generation.generator import Generator, source_ids_of
from tfseqgen.objectives.contest import Contest
from tfseqgen.objectives.drawing import draw_ids, sample_keys, uniforms
from tfseqgen.objectives.gan_losses import KINDS, generator_loss, gumbel_noise_given
from tfseqgen.objectives.objective import Objective
from tfseqgen.objectives.reinforce_losses import token_advantages
from tfseqgen.ops.keys import mix_keys
from tfseqgen.text import PADDING_ID, START_ID
from tfseqgen.text.batching import Batch

ESTIMATORS = ("reinforce", "softmax")


@keras.saving.register_keras_serializable(package="tfseqgen")
class Adversarial(Objective):
    """Trains a discriminator to tell targets from samples, and the model to fool it.

    It logs `discriminator_loss`, and either `discriminator_accuracy` (0.5 is chance) or, for the
    Wasserstein loss, `critic_gap`: the mean score of real texts less that of samples.

    On two corpora a conditional discriminator is told the domain, and not the source.

    Args:
        discriminator: with the model's own tokenizers.
        loss: "logistic", "hinge" or "wasserstein".
        estimator: "reinforce" takes the discriminator's scores as rewards. With "softmax" it reads
            the model's probability vectors, and the gradient flows through them.
        gumbel_temperature: for "softmax", that of the Gumbel-softmax which relaxes each sampled
            token. None gives the plain softmax.
        discount: for "reinforce" with scores for each prefix, the share of the next token's
            return that a token is credited with.
        gradient_penalty: its weight; by default 10 for the Wasserstein loss, and otherwise 0.
        warm_up: the first steps, in which only the discriminator learns from this objective.
        discriminator_steps: for each step of the model, on fresh samples every time.
        temperature: of the distribution that is sampled and optimised.
        optimizer: the discriminator's. It is saved with the trainer.
    """

    needs_targets = needs_mixed_lengths = True

    def __init__(
        self,
        discriminator: Discriminator,
        *,
        loss: str = "logistic",
        estimator: str = "reinforce",
        gumbel_temperature: float | None = 0.25,
        discount: float = 0.5,
        gradient_penalty: float | None = None,
        warm_up: int = 50,
        discriminator_steps: int = 1,
        temperature: float = 1.0,
        optimizer: keras.optimizers.Optimizer | None = None,
        weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, **kwargs)
        if not isinstance(discriminator, Discriminator):
            raise InputError(f"expected a models.Discriminator, not {discriminator!r}")
        self.discriminator = discriminator
        self.kind = require_choice("loss", loss, KINDS)
        self.estimator = require_choice("estimator", estimator, ESTIMATORS)
        if gumbel_temperature is not None:
            require_positive("gumbel_temperature", gumbel_temperature)
        self.gumbel_temperature = gumbel_temperature
        if require_positive("discount", discount, or_zero=True) > 1:
            raise InputError(f"discount must be between 0 and 1, not {discount!r}")
        self.discount = discount
        if gradient_penalty is None:
            gradient_penalty = 10.0 if loss == "wasserstein" else 0.0
        self.gradient_penalty = require_positive("gradient_penalty", gradient_penalty, or_zero=True)
        self.warm_up = require_count("warm_up", warm_up, minimum=0)
        self.discriminator_steps = require_count("discriminator_steps", discriminator_steps)
        self.temperature = require_positive("temperature", temperature)
        # A critic cannot win outright, so it may learn faster.
        rate = 1e-2 if loss == "wasserstein" else 2e-3
        self.optimizer = keras.optimizers.get(optimizer or optimizers.Muon(rate))
        is_scaled = isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer)
        if discriminator.compute_dtype == "float16" and not is_scaled:
            self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
        if not self.optimizer.built:  # Now, so that loading finds the variables to fill.
            self.optimizer.build(discriminator.trainable_weights)
        self.steps = add_counter(self, "steps")
        verdict = "critic_gap" if loss == "wasserstein" else "discriminator_accuracy"
        self.logs = [keras.metrics.Mean(name=name) for name in ("discriminator_loss", verdict)]

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        return []

    def attach(self, model: Generator) -> None:
        own = self.discriminator.tokenizers()
        theirs = model.tokenizers()[-len(own) :]
        if [each.vocabulary for each in own] != [each.vocabulary for each in theirs]:
            raise InputError(
                "the discriminator needs the model's own tokenizers: make it with "
                "Discriminator(*model.tokenizers()) or Discriminator.from_generator(model)"
            )
        if model.copies and self.estimator == "softmax":
            raise InputError("a model that copies needs the reinforce estimator")

    def prepare(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Batch:
        def play(turn: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
            own_key = mix_keys(tf.reshape(key, [1]), turn)[0]
            return turn + 1, *self._train_discriminator(model, batch, own_key, training)

        turns = self.discriminator_steps if training else 1
        if turns > 1 and not tf.distribute.has_strategy():  # Replicas cannot meet inside a loop.
            shapes = [tf.TensorShape([None] * rank) for rank in (0, 2, 2, 0)]
            _, ids, scores, key = tf.while_loop(
                lambda turn, *_: turn < turns,
                play,
                [tf.constant(0), tf.zeros([0, 0], tf.int32), tf.zeros([0, 0]), key],
                shape_invariants=shapes,
                parallel_iterations=1,
            )
        else:
            _, ids, scores, key = [play(tf.constant(turn)) for turn in range(turns)][-1]
        is_warm = self.steps.value.assign_add(1) > self.warm_up if training else tf.constant(True)
        prepared = {"sample_ids": ids, "token_scores": scores, "key": key, "is_warm": is_warm}
        return {**prepared, "source_ids": source_ids_of(batch), "prompts": _prompts(model, batch)}

    def loss(self, model: Generator, prepared: Batch, *, training: bool) -> tf.Tensor:
        source_ids, ids = prepared["source_ids"], prepared["sample_ids"]
        if self.estimator == "softmax":
            vectors = self._relaxed(model, source_ids, ids, prepared["key"])
            encoded = self.discriminator.encode(prepared["prompts"])
            scores = self.discriminator.token_scores(encoded, vectors)
            judged = Contest.judged(self.discriminator, scores)
            loss = tf.reduce_mean(generator_loss(judged, kind=self.kind))
        else:
            log_probs = model.token_log_probs(
                source_ids, ids, temperature=self.temperature, allow_unknown=False
            )
            # Undiscounted, a token's return is the whole text's score less its prefix's.
            discount = self.discount if self.discriminator.per_prefix else 1.0
            mask = tf.cast(ids > PADDING_ID, tf.float32)
            advantages = token_advantages(prepared["token_scores"], mask, discount)
            loss = -tf.reduce_mean(tf.reduce_sum(advantages * log_probs, axis=1))
        return loss * tf.cast(prepared["is_warm"], tf.float32)

    def after_fit(self) -> None:
        if (steps := int(self.steps.numpy())) <= self.warm_up:
            warnings.warn(
                f"the run ended after {steps} of the discriminator's {self.warm_up} warm-up steps, "
                "so the model learned nothing from it: train for longer",
                InputWarning,
                stacklevel=3,
            )

    def get_config(self) -> dict[str, Any]:
        names = ("estimator", "gumbel_temperature", "discount", "gradient_penalty", "warm_up")
        return {
            **super().get_config(),
            **{x: getattr(self, x) for x in (*names, "discriminator_steps", "temperature")},
            "loss": self.kind,
            "discriminator": keras.saving.serialize_keras_object(self.discriminator),
            "optimizer": keras.optimizers.serialize(self.optimizer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = ("discriminator", "optimizer")
        return cls(**config | {x: keras.saving.deserialize_keras_object(config[x]) for x in parts})

    def _train_discriminator(
        self, model: Generator, batch: Batch, key: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """One step, on new samples. Returns them, their token scores before the step, and `key`."""
        source_ids, real = source_ids_of(batch), _readable(model, batch["target_ids"])
        keys = sample_keys(tf.shape(real)[0], key)
        ids = draw_ids(model, source_ids, samplers.Random(temperature=self.temperature), keys)
        ids = replicas.widened(ids)  # Losses are means over all of a batch's places.
        fake, prompts = _readable(model, ids), _prompts(model, batch)
        if self.estimator == "softmax":
            fake = self._relaxed(model, source_ids, ids, key)
        with tf.GradientTape() as tape:
            contest = Contest(self.discriminator, prompts, real, fake, training=training)
            loss = contest.loss(self.kind)
            if self.gradient_penalty:
                shares = uniforms(tf.shape(keys), key + 1)
                loss += self.gradient_penalty * contest.gradient_penalty(shares)
            own_loss = loss * replicas.share(tf.size(keys))
        if training:
            guarded_step(self.optimizer, tape, own_loss, self.discriminator.trainable_weights)
        verdicts = contest.gaps() if self.kind == "wasserstein" else contest.hits()
        self.logs[0].update_state(loss, sample_weight=tf.size(keys))
        self.logs[1].update_state(verdicts)
        return ids, contest.fake_scores[:, : tf.shape(ids)[1]], key

    def _relaxed(
        self, model: Generator, source_ids: tf.Tensor, ids: tf.Tensor, key: tf.Tensor
    ) -> tf.Tensor:
        """A probability vector for each sampled token, and zeros on padding."""
        logits = model.logits(source_ids, ids, allow_unknown=False) / self.temperature
        if self.gumbel_temperature is not None:
            logits = tf.nn.log_softmax(logits)
            noise = gumbel_noise_given(logits, ids, uniforms(tf.shape(logits), key))
            logits = (logits + tf.stop_gradient(noise)) / self.gumbel_temperature
        return tf.nn.softmax(logits) * tf.cast(ids > PADDING_ID, tf.float32)[..., None]


def _readable(model: Generator, ids: tf.Tensor) -> tf.Tensor:
    """Copied words outside the vocabulary all become one id that no text holds otherwise."""
    size = model.target_tokenizer.vocabulary_size
    return tf.where(ids < size, ids, START_ID) if model.copies else ids


def _prompts(model: Generator, batch: Batch) -> tf.Tensor:
    if "target" not in batch:  # The real texts answer no source.
        return batch["domain"][:, None] + START_ID
    return _readable(model, batch.get("source_ids", batch["target_ids"][:, :0]))
