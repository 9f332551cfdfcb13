"""From the settings of `tune` to an objective: RL on a reward, RLHF, DPO or a GAN."""

from typing import Any, TypeVar

from tfseqgen.data.ratings import Choice, Rating
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.reward_model import RewardModel
from tfseqgen.objectives import GRPO, PPO, Adversarial, DirectPreference, Objective, Reinforce
from tfseqgen.objectives.options import ALGORITHMS
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.reward_names import as_list, parse_rewards, reward_name
from tfseqgen.recipes.tuning.settings import DPO_EPOCHS, POLICY_SETTINGS, TUNE_EPOCHS, TuneSettings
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
    """

    def __init__(
        self, model: Generator, settings: TuneSettings, texts: GivenTexts, ratings: list[Rating]
    ) -> None:
        self.model = model
        self.settings = settings
        self.has_prompts = texts.sources is not None
        self.reward = parse_rewards(settings.reward, model) if settings.given("reward") else None
        self._ratings = ratings
        if texts.targets is None and not settings.dpo:  # Its targets are the chosen replies.
            settings.refuse(["adversarial"], "needs `targets`: the real replies")
            if settings.likelihood_weight:
                raise SettingError("`likelihood_weight` needs `targets`")
            if getattr(self.reward, "needs_references", False):
                names = map(reward_name, as_list(settings.reward))
                raise SettingError(f"`reward` {' '.join(names)} needs `targets` to compare with")

    @property
    def can_learn_by_heart(self) -> bool:
        """Whether it learns from the data's own texts: by DPO, or by a metric such as BLEU."""
        is_by_metric = any(getattr(term, "is_metric", False) for term in terms_of(self.reward))
        return self.settings.dpo or is_by_metric

    def objective(self, job: Job) -> Objective:
        """Return the objective, once any model that it needs has been made or fitted."""
        settings = self.settings
        if settings.dpo:
            return DirectPreference()
        if settings.adversarial:
            return Adversarial(self._new_scorer(Discriminator), **settings.given("temperature"))
        options = settings.given(*POLICY_SETTINGS, "temperature", "max_length")
        algorithm = _ALGORITHMS[settings.algorithm or ALGORITHMS[0]]
        if self.reward is not None:
            return algorithm(self.reward, **options)
        self.reward = reward_model = self._new_scorer(RewardModel)
        objective = algorithm(reward_model, **options)  # It checks the options before the long fit.
        job.note(f"Fitting a reward model to {len(self._ratings)} ratings.")
        reward_model.compile()
        reward_model.fit(self._ratings, callbacks=job.callbacks, verbose=settings.verbose)
        reward_model.require_above_chance()
        job.note(f"Its agreement is {reward_model.held_out_agreement}.")
        if settings.reward_out is not None and not job.interrupted:
            job.save_reward_model(reward_model, settings.reward_out)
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

    def _new_scorer(self, kind: type[AnyScorer]) -> AnyScorer:
        encoder, lora = self.settings.encoder, self.settings.lora
        if encoder is None:
            return kind.from_generator(self.model, conditional=self.has_prompts)
        return kind.from_pretrained(encoder, conditional=self.has_prompts, lora_rank=lora)
