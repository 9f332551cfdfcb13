"""From the settings of `tune` to an objective: RL on a reward, RLHF, DPO or a GAN."""

from typing import Any, TypeVar

from tfseqgen.data.examples import Examples
from tfseqgen.data.ratings import Choice, Rating
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.reconstructor import Reconstructor
from tfseqgen.generation.scorers.reward_model import RewardModel
from tfseqgen.objectives import GRPO, PPO, Adversarial, DirectPreference, Objective, Reinforce
from tfseqgen.objectives.options import ALGORITHMS, REVERSE_MODEL_SHARE
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.reward_names import (
    as_list,
    lacks_reconstructor,
    parse_rewards,
    reward_name,
    with_reconstructor,
)
from tfseqgen.recipes.tuning.settings import (
    DPO_EPOCHS,
    POLICY_SETTINGS,
    TUNE_EPOCHS,
    TUNE_MINUTES,
    TuneSettings,
)
from tfseqgen.recipes.tuning.split import Split, split_of_choices, split_of_texts
from tfseqgen.rewards.weighted_sum import terms_of

AnyScorer = TypeVar("AnyScorer", RewardModel, Discriminator)

_ALGORITHMS: dict[str, Any] = {"reinforce": Reinforce, "grpo": GRPO, "ppo": PPO}
_FEWEST_ADVERSARIAL_STEPS = 300


class Method:
    """The way to fine-tune. The constructor reads and checks its inputs, before any long work.

    Attributes:
        reward: what the epochs are chosen by, and the models compared by. A reward model is here
            once it is fitted. DPO has none, nor has a GAN, since a discriminator's verdict moves.
        time_share: the share of the run's minutes that a reverse model leaves to the trainer.
    """

    def __init__(
        self, model: Generator, settings: TuneSettings, texts: GivenTexts, ratings: list[Rating]
    ) -> None:
        self.model = model
        self.settings = settings
        self.has_prompts = texts.sources is not None
        self.gan_loss = settings.gan_loss
        self.reward = None
        if settings.given("reward"):
            self.reward = parse_rewards(
                settings.reward, model, has_pairs=True, teacher=settings.open_teacher
            )
        self.time_share = 1 - REVERSE_MODEL_SHARE if lacks_reconstructor(self.reward) else 1.0
        if settings.given("reward") and not lacks_reconstructor(self.reward):
            settings.refuse(["reward_out"], "has nothing to keep: this `reward` learns nothing")
        self._ratings = ratings
        if texts.targets is None and not settings.dpo:  # Its targets are the chosen replies.
            settings.refuse(["adversarial"], "needs `targets`: the real replies")
            if settings.likelihood_weight:
                raise SettingError("`likelihood_weight` needs `targets`")
            if lacks_reconstructor(self.reward):
                raise SettingError(
                    "`reward` reconstruction needs `targets` to train its reverse model on; "
                    "without any, name a trained one, as reconstruction:MODEL"
                )
            if getattr(self.reward, "needs_references", False):
                names = map(reward_name, as_list(settings.reward))
                raise SettingError(f"`reward` {' '.join(names)} needs `targets` to compare with")

    @property
    def can_learn_by_heart(self) -> bool:
        """Whether it learns from the data's own texts: by DPO, or by a metric such as BLEU."""
        is_by_metric = any(getattr(term, "is_metric", False) for term in terms_of(self.reward))
        return self.settings.dpo or is_by_metric

    @property
    def repeats_targets(self) -> bool:
        """Whether a second network and likelihood meet the same targets in every pass."""
        return self.settings.adversarial or self.time_share < 1

    def objective(self, job: Job, training: Examples) -> Objective:
        """Return the objective, once any model that it needs has been made or fitted."""
        settings = self.settings
        if settings.dpo:
            return DirectPreference()
        if settings.adversarial:
            return self._adversarial()
        options = settings.given(*POLICY_SETTINGS, "temperature", "max_length")
        algorithm = _ALGORITHMS[settings.algorithm or ALGORITHMS[0]]
        if self.reward is not None and not lacks_reconstructor(self.reward):
            return algorithm(self.reward, **options)
        judge: RewardModel | Reconstructor
        if self.reward is None:
            self.reward = judge = self._new_scorer(RewardModel)
        else:
            judge = Reconstructor.for_pairs(self.model, training)
            self.reward = with_reconstructor(self.reward, judge)
        objective = algorithm(self.reward, **options)  # It checks the options before the long fit.
        judge.compile()
        if isinstance(judge, RewardModel):
            self._fit_reward_model(judge, job)
        else:
            self._fit_reconstructor(judge, job, training)
        if settings.reward_out is not None and not job.interrupted:
            judge.forget_optimizer_state()
            job.save_reward_model(judge, settings.reward_out)
        return objective

    def split(self, corpus: Corpus) -> Split:
        """Return the run's data, in its parts."""
        if not self.settings.dpo:
            return split_of_texts(corpus)
        choices = [x for x in self._ratings if isinstance(x, Choice)]
        has_targets = corpus.has_targets and bool(self.settings.given("targets", "data"))
        return split_of_choices(choices, corpus if has_targets else None, self.model.is_conditional)

    def default_epochs(self, corpus: Corpus) -> int:
        """Return the epochs of a run with no limit of its own."""
        if not self.settings.adversarial:
            return DPO_EPOCHS if self.settings.dpo else TUNE_EPOCHS
        # On a small corpus the usual epochs would end within the discriminator's warm-up.
        batch_tokens = self.settings.batch_tokens or Trainer.default_batch_tokens
        steps = corpus.steps_per_epoch(self.model, batch_tokens)
        return max(TUNE_EPOCHS, _FEWEST_ADVERSARIAL_STEPS // steps)

    def _adversarial(self) -> Adversarial:
        settings = self.settings
        options = settings.given("temperature", "estimator", "num_samples")
        is_pairwise = self.gan_loss == "pairwise"
        if self.gan_loss is None and settings.estimator != "softmax":
            discriminator = self._new_scorer(Discriminator)
        else:
            discriminator = self._new_scorer(Discriminator, per_prefix=not is_pairwise)
        return Adversarial(discriminator, loss=self.gan_loss, **options)

    def _fit_reward_model(self, reward_model: RewardModel, job: Job) -> None:
        job.note(f"Fitting a reward model to {len(self._ratings)} ratings.")
        reward_model.fit(self._ratings, callbacks=job.callbacks, verbose=self.settings.verbose)
        reward_model.require_above_chance()
        job.note(f"Its agreement is {reward_model.held_out_agreement}.")

    def _fit_reconstructor(self, reconstructor: Reconstructor, job: Job, pairs: Examples) -> None:
        settings = self.settings
        minutes = settings.minutes or (None if settings.epochs else TUNE_MINUTES)
        job.note("Training a reverse model, to write the sources from the targets.")
        reconstructor.fit(
            pairs,
            minutes=minutes and minutes * REVERSE_MODEL_SHARE,
            callbacks=job.callbacks,
            verbose=settings.verbose,
        )
        job.exit_if_interrupted()
        reconstructor.forget_optimizer_state()
        reconstructor.require_above_chance()
        job.note(f"The reverse model is ready: {reconstructor.describe_matching()}.")

    def _new_scorer(self, kind: type[AnyScorer], **for_a_copy: Any) -> AnyScorer:
        encoder, lora = self.settings.encoder, self.settings.lora
        if encoder is None:
            return kind.from_generator(self.model, conditional=self.has_prompts, **for_a_copy)
        return kind.from_pretrained(encoder, conditional=self.has_prompts, lora_rank=lora)
