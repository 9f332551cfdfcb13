import dataclasses
import functools
import warnings
from typing import Any, Self, cast

import keras
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, TwoCorpora
from tfseqgen.data.texts import pick
from tfseqgen.engine import keras_hooks, replicas
from tfseqgen.engine.guard import guarded_step
from tfseqgen.engine.stored_model import deserialize_parts
from tfseqgen.engine.text_model import add_counter, sum_penalties
from tfseqgen.errors import (
    InputError,
    InputWarning,
    require_choice,
    require_count,
    require_positive,
)
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.gan_losses import generator_loss, gumbel_noise_given
from tfseqgen.generation.scorers.hard_negatives import nearest_other_rows
from tfseqgen.objectives.gan.discriminator_inputs import prompt_ids, reply_ids
from tfseqgen.objectives.gan.discriminator_pass import DiscriminatorPass
from tfseqgen.objectives.gan.pairwise_pass import PairwisePass
from tfseqgen.objectives.gan.stored_warm_up import warm_up_on_stored_samples
from tfseqgen.objectives.objective import WITH_REAL_TEXTS, Prepared, WarmUpLimits
from tfseqgen.objectives.options import (
    GAN_ESTIMATORS,
    GAN_LOSSES,
    LIKELIHOOD_BESIDE_ADVERSARY,
    NUM_SAMPLES,
    PENALTY_OF_A_NEW_CRITIC,
    PENALTY_OF_A_TRAINED_CRITIC,
    STORED_WARM_UP_STEPS,
    TEMPERATURE_OF_RANKED_REPLIES,
    TEMPERATURE_OF_REPLIES,
    WARM_UP_SHARE,
)
from tfseqgen.objectives.policy.losses import (
    leave_one_out_advantages,
    position_advantages,
    reinforce_loss,
    scaled_nats,
)
from tfseqgen.objectives.rollout import Rollout, Sampling, uniforms
from tfseqgen.objectives.rollout_objective import RolloutObjective
from tfseqgen.tokenizers.column import Column


@keras.saving.register_keras_serializable(package="tfseqgen")
class Adversarial(RolloutObjective):
    """Trains a discriminator to tell targets from samples, and the model to fool it.

    It logs `discriminator_loss`, and either `discriminator_accuracy` (0.5 is chance) or, for the
    Wasserstein loss, `critic_gap`: the mean score of real texts less that of samples.

    On two corpora a conditional discriminator is told the domain, and not the source. On other data
    the trainer adds likelihood with a weight of 0.3, unless it is given a `likelihood_weight`.

    Args:
        discriminator: with the model's own tokenizers, or a pretrained encoder, which reads text.
        loss: "logistic", "hinge", "wasserstein" or "pairwise". The last ranks each real text above
            the samples for its prompt and above the target of a similar prompt, and is the default
            for a pretrained discriminator of whole texts. Otherwise the default is "logistic".
        num_samples: for the pairwise loss, the samples of each prompt: by default 4. The model
            learns from how they compare.
        estimator: "reinforce" takes the discriminator's scores as rewards. With "softmax" it reads
            the model's probability vectors, and the gradient flows through them.
        gumbel_temperature: for "softmax", that of the Gumbel-softmax which relaxes each sampled
            token. None gives the plain softmax.
        discount: for "reinforce" with scores for each prefix, the share of the next token's
            return that a token is credited with.
        gradient_penalty: its weight; by default 0, but for the Wasserstein loss 10, or 0.002 if the
            critic is a copy of a trained model.
        warm_up: the steps that the discriminator takes before the model learns from it. With the
            pairwise loss they are by default up to 400, on stored samples, in a quarter of the
            minutes. Otherwise they are the run's first 50, or 15 for a pretrained discriminator.
        discriminator_steps: for each step of the model, on fresh samples every time.
        temperature: of the distribution that is sampled and optimised. By default 0.5 for replies
            to prompts, or 0.7 with the pairwise loss, and otherwise 1.
        optimizer: the discriminator's. It is saved with the trainer.
    """

    takes = WITH_REAL_TEXTS
    needs_mixed_lengths = True
    default_likelihood_weight = LIKELIHOOD_BESIDE_ADVERSARY

    def __init__(
        self,
        discriminator: Discriminator,
        *,
        loss: str | None = None,
        estimator: str = GAN_ESTIMATORS[0],
        num_samples: int | None = None,
        gumbel_temperature: float | None = 0.25,
        discount: float = 0.5,
        gradient_penalty: float | None = None,
        warm_up: int | None = None,
        discriminator_steps: int = 1,
        temperature: float | None = None,
        optimizer: keras.optimizers.Optimizer | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(discriminator, Discriminator):
            raise InputError(f"expected a models.Discriminator, not {discriminator!r}")
        loss = _checked_loss(loss, discriminator, estimator, num_samples)
        if num_samples is None:
            num_samples = NUM_SAMPLES if loss == "pairwise" else 1
        super().__init__(num_samples=num_samples, temperature=temperature, **kwargs)
        self.discriminator = discriminator
        self.kind = loss
        self.estimator = estimator
        if gumbel_temperature is not None:
            require_positive("gumbel_temperature", gumbel_temperature)
        self.gumbel_temperature = gumbel_temperature
        if require_positive("discount", discount, or_zero=True) > 1:
            raise InputError(f"discount must be between 0 and 1, not {discount!r}")
        self.discount = discount
        is_critic, is_trained = loss == "wasserstein", discriminator.backbone.is_trained
        if gradient_penalty is None and is_critic:
            gradient_penalty = (
                PENALTY_OF_A_TRAINED_CRITIC if is_trained else PENALTY_OF_A_NEW_CRITIC
            )
        elif gradient_penalty is None:
            gradient_penalty = 0.0
        self.gradient_penalty = require_positive("gradient_penalty", gradient_penalty, or_zero=True)
        if self.gradient_penalty and loss == "pairwise":
            raise InputError("a gradient_penalty is for the losses on single texts, not pairwise")
        if warm_up is None and loss != "pairwise":
            warm_up = discriminator.backbone.training_defaults.discriminator_warm_up
        self.warm_up = None if warm_up is None else require_count("warm_up", warm_up, minimum=0)
        self.discriminator_steps = require_count("discriminator_steps", discriminator_steps)
        if optimizer is None and is_critic and not is_trained:  # It cannot win outright.
            optimizer = discriminator.backbone.default_optimizer("critic")
        elif optimizer is None:
            optimizer = discriminator.default_optimizer()
        self.optimizer = keras.optimizers.get(optimizer)
        is_scaled = isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer)
        if discriminator.compute_dtype == "float16" and not is_scaled:
            self.optimizer = keras.optimizers.LossScaleOptimizer(self.optimizer)
        if not self.optimizer.built:  # Now, so that loading finds the variables to fill.
            self.optimizer.build(discriminator.trainable_weights)
        self.steps = add_counter(self, "steps")
        self.mean_loss = keras.metrics.Mean(name="discriminator_loss")
        self.mean_lead = keras.metrics.Mean(
            name="critic_gap" if is_critic else "discriminator_accuracy"
        )

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        return []

    def attach(self, model: Generator) -> None:
        discriminator = self.discriminator
        if discriminator.has_encoder_backbone:
            if self.estimator == "softmax":
                raise InputError(
                    "a pretrained encoder reads text, so it needs the reinforce estimator"
                )
            return
        if not discriminator.has_tokenizers_of(model):
            raise InputError(
                "the discriminator needs the model's own tokenizers: make it with "
                "Discriminator(*model.tokenizers()) or Discriminator.from_generator(model)"
            )
        if set(map(id, discriminator.trainable_weights)) & set(map(id, model.weights)):
            raise InputError(
                "the discriminator shares weights with the model, and would change it: give it a "
                "backbone of its own, as Discriminator.from_generator(model) does"
            )
        if model.head.copies and self.estimator == "softmax":
            raise InputError("a model that copies needs the reinforce estimator")

    def check_examples(self, examples: Examples) -> None:
        super().check_examples(examples)
        if self.discriminator.is_conditional and isinstance(examples, PlainTexts):
            raise InputError("plain texts have no prompts for a conditional discriminator to read")
        is_paired_encoder = (
            self.discriminator.has_encoder_backbone and self.discriminator.is_conditional
        )
        if is_paired_encoder and isinstance(examples, TwoCorpora):
            raise InputError("on two corpora, a pretrained encoder needs conditional=False")

    def adapt_to_examples(self, model: Generator, examples: Examples) -> None:
        super().adapt_to_examples(model, examples)
        if self.warm_up is None:
            in_the_run = self.discriminator.backbone.training_defaults.discriminator_warm_up
            self.warm_up = in_the_run if isinstance(examples, TwoCorpora) else STORED_WARM_UP_STEPS

    def own_columns(self, model: Generator, examples: Examples, columns: Columns) -> Columns:
        has_pairs = self.discriminator.is_conditional and "source" in columns
        if not (self.kind == "pairwise" and has_pairs):
            return {}
        sources, targets = cast(Column, columns["source"]), cast(Column, columns["target"]).texts
        others = pick(targets, nearest_other_rows(sources, targets))
        return {"misplaced": model.preprocessor.encode_targets(others, examples.inputs)}

    def warm_up_share(self, examples: Examples) -> float:
        is_cold = self.warm_up != 0 and not self.steps.numpy()
        is_stored = self.kind == "pairwise" and not isinstance(examples, TwoCorpora)
        return WARM_UP_SHARE if is_cold and is_stored else 0.0

    def before_first_step(self, model: Generator, examples: Examples, limits: WarmUpLimits) -> None:
        if not self.warm_up_share(examples):
            return
        assert self.warm_up is not None and self.temperature is not None
        has_learned = warm_up_on_stored_samples(
            self.discriminator,
            model,
            examples,
            sampler=samplers.Random(temperature=self.temperature, seed=limits.seed),
            to=self.to,
            learning_rate=float(self.optimizer.learning_rate.numpy()),
            steps=self.warm_up,
            minutes=limits.minutes,
            verbose=limits.verbose,
        )
        # Otherwise it is left the few steps of a warm-up within the run.
        in_the_run = self.discriminator.backbone.training_defaults.discriminator_warm_up
        self.steps.assign(self.warm_up if has_learned else max(self.warm_up - in_the_run, 0))

    def default_temperature(self, model: Generator, examples: Examples) -> float:
        has_prompts = model.is_conditional and isinstance(examples, Pairs | Preferences)
        if not has_prompts:
            return 1.0
        return TEMPERATURE_OF_RANKED_REPLIES if self.kind == "pairwise" else TEMPERATURE_OF_REPLIES

    def samplings(self, *, training: bool) -> dict[str, Sampling]:
        # The model learns from the samples of the discriminator's last step.
        turn = self.discriminator_steps - 1 if training else 0
        sampling = super().samplings(training=training)["rollout"]
        return {"rollout": dataclasses.replace(sampling, turn=turn)}

    def update_discriminator(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> Rollout:
        """Take the discriminator's steps. The rewards are its scores from before the last one."""
        if training:
            self._train_on_earlier_turns(model, batch, rollout)
            self.steps.value.assign_add(1)
        return rollout.with_rewards(self._train_discriminator(model, batch, rollout, training))

    def rewards(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> tf.Tensor:
        return rollout.rewards

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        rollout: Rollout = prepared["rollout"]
        if self.estimator == "softmax":
            ids = prompt_ids(self.discriminator, model, prepared)
            prompts = self.discriminator.read_prompts(ids)
            scores = self.discriminator.token_scores(prompts, self._relaxed(model, rollout))
            loss = tf.reduce_mean(generator_loss(self.discriminator.judged(scores), kind=self.kind))
        elif self.kind == "pairwise":
            scaled = scaled_nats(rollout.by_prompt(rollout.rewards))
            advantages = tf.reshape(leave_one_out_advantages(scaled), [-1, 1])
            log_probs = rollout.log_probs_under(model)
            loss = reinforce_loss(log_probs, rollout.rewards, rollout.mask, lambda _: advantages)
        else:
            loss = reinforce_loss(
                rollout.log_probs_under(model),
                rollout.rewards,
                rollout.mask,
                lambda returns: position_advantages(returns, rollout.mask),
                # Undiscounted, a token's return is the whole text's score less its prefix's.
                discount=self.discount if self.discriminator.per_prefix else 1.0,
            )
        if not training:
            return loss
        return loss * tf.cast(self.steps.value > self.warm_up, tf.float32)

    def after_fit(self) -> None:
        if (steps := int(self.steps.numpy())) <= (self.warm_up or 0):
            warnings.warn(
                f"the run ended after {steps} of the discriminator's {self.warm_up} warm-up steps, "
                "so the model learned nothing from it: train for longer",
                InputWarning,
                stacklevel=3,
            )

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["max_length"]
        return {
            **config,
            "discriminator": keras.saving.serialize_keras_object(self.discriminator),
            "loss": self.kind,
            "estimator": self.estimator,
            "gumbel_temperature": self.gumbel_temperature,
            "discount": self.discount,
            "gradient_penalty": self.gradient_penalty,
            "warm_up": self.warm_up,
            "discriminator_steps": self.discriminator_steps,
            "optimizer": keras.optimizers.serialize(self.optimizer),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**deserialize_parts(config))

    def _train_on_earlier_turns(self, model: Generator, batch: Batch, last: Rollout) -> None:
        def train(turn: tf.Tensor | int) -> list[tf.Tensor]:
            sampling = dataclasses.replace(last.sampling, turn=turn)
            ids = sampling.draw(model, model.condition(batch), last.step_key)
            rollout = self.rollout(model, batch, sampling, last.step_key, {"ids": ids})
            self._train_discriminator(model, batch, rollout, training=True)
            return [turn + 1]

        turns = self.discriminator_steps - 1
        if turns > 1 and not tf.distribute.has_strategy():  # Replicas cannot meet inside a loop.
            tf.while_loop(lambda turn: turn < turns, train, [0], parallel_iterations=1)
        else:
            for turn in range(turns):
                train(turn)

    def _train_discriminator(
        self, model: Generator, batch: Batch, rollout: Rollout, training: bool
    ) -> tf.Tensor:
        """Take one step of the discriminator. Return the samples' token scores from before it."""
        discriminator, rows = self.discriminator, tf.shape(batch["target_ids"])[0]
        read = functools.partial(reply_ids, discriminator, model, batch)
        prompts, real = prompt_ids(discriminator, model, batch), read(batch["target_ids"])
        misplaced = read(batch["misplaced_ids"]) if "misplaced_ids" in batch else None
        if self.estimator == "softmax":
            generated = self._relaxed(model, rollout)
        else:
            generated = read(rollout.ids, self.num_samples)
        keras_hooks.clear_losses(discriminator)
        texts = prompts, real, generated
        scored: PairwisePass | DiscriminatorPass
        with tf.GradientTape() as tape:
            if self.kind == "pairwise":
                scored = PairwisePass(
                    discriminator,
                    *texts,
                    misplaced,
                    num_samples=self.num_samples,
                    training=training,
                )
                loss, leads = scored.loss(), scored.hits()
            else:
                scored = DiscriminatorPass(discriminator, *texts, training=training)
                loss = scored.loss(self.kind)
                leads = scored.gaps() if self.kind == "wasserstein" else scored.hits()
                if self.gradient_penalty:
                    shares = uniforms([rows], rollout.sampling.noise_key(rollout.step_key) + 1)
                    loss += self.gradient_penalty * scored.gradient_penalty(shares)
            loss += sum_penalties(discriminator.losses)
            own_loss = loss * replicas.share(rows)
        if training:
            guarded_step(self.optimizer, tape, own_loss, discriminator.trainable_weights)
        self.mean_loss.update_state(loss, sample_weight=rows)
        self.mean_lead.update_state(leads)
        if discriminator.has_encoder_backbone:  # Its tokens are not the model's.
            return tf.reduce_sum(scored.generated_scores, axis=1)
        return scored.generated_scores[:, : tf.shape(rollout.ids)[1]]

    def _relaxed(self, model: Generator, rollout: Rollout) -> tf.Tensor:
        """Return a probability vector for each sampled token, and zeros on padding."""
        logits = model.logits(rollout.condition, rollout.ids, allow_unknown=False)
        logits /= rollout.sampling.temperature
        if self.gumbel_temperature is not None:
            logits = tf.nn.log_softmax(logits)
            draws = uniforms(tf.shape(logits), rollout.sampling.noise_key(rollout.step_key))
            noise = gumbel_noise_given(logits, rollout.ids, draws)
            logits = (logits + tf.stop_gradient(noise)) / self.gumbel_temperature
        return tf.nn.softmax(logits) * rollout.mask[..., None]


def _checked_loss(
    loss: str | None, discriminator: Discriminator, estimator: str, num_samples: int | None
) -> str:
    """Return the loss, or the default one, once it is sure to suit the other arguments."""
    require_choice("estimator", estimator, GAN_ESTIMATORS)
    can_rank = estimator == "reinforce" and not discriminator.per_prefix
    if loss is None:
        prefers_pairs = discriminator.backbone.training_defaults.pairwise_discriminator
        loss = "pairwise" if can_rank and prefers_pairs else "logistic"
    if require_choice("loss", loss, GAN_LOSSES) != "pairwise":
        if num_samples not in (None, 1):
            raise InputError(f"the {loss} loss takes one sample of each prompt: use pairwise")
    elif not can_rank:
        raise InputError(
            "the pairwise loss needs the reinforce estimator, and a discriminator of whole texts: "
            "one with per_prefix=False"
        )
    elif num_samples is not None:
        require_count("num_samples", num_samples, minimum=2)
    return loss
