"""The ways in which `tune` fine-tunes, each from its settings to an objective."""

import abc
from typing import Any, TypeVar

import numpy as np

from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.ratings import Choice, Rating, as_ratings, check_informative, hold_out_ratings
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.reward_model import RewardModel
from tfseqgen.objectives import GRPO, PPO, Adversarial, DirectPreference, Objective, Reinforce
from tfseqgen.objectives.options import ALGORITHMS
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.ratings.reading import read_ratings
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.reward_names import as_list, is_keras_file, parse_rewards, reward_name
from tfseqgen.recipes.tuning.settings import DPO_EPOCHS, POLICY_SETTINGS, TUNE_EPOCHS, TuneSettings
from tfseqgen.results.agreement import Agreement
from tfseqgen.storage import is_path

AnyScorer = TypeVar("AnyScorer", RewardModel, Discriminator)

_ALGORITHMS: dict[str, Any] = {"reinforce": Reinforce, "grpo": GRPO, "ppo": PPO}
_MOST_COMPARED = 1000
_FEWEST_ADVERSARIAL_STEPS = 300


class Method(abc.ABC):
    """A way to fine-tune. The constructor reads and checks its inputs, before any long work.

    Attributes:
        reward: what the epochs are chosen by, and the models compared by, if there is one.
    """

    reward: Reward | None = None

    def __init__(self, model: Generator, settings: TuneSettings, texts: GivenTexts) -> None:
        self.model = model
        self.settings = settings
        self.has_prompts = texts.sources is not None

    @abc.abstractmethod
    def objective(self, job: Job) -> Objective:
        """Return the objective, once any model that it needs has been made or fitted."""

    def check_without_targets(self) -> None:
        """Refuse a run that needs targets, where there are none."""
        if self.settings.likelihood_weight:
            raise SettingError("`likelihood_weight` needs `targets`")

    def training_data(self, corpus: Corpus) -> Any:
        """Return what the trainer fits."""
        return corpus.examples()

    def default_epochs(self, corpus: Corpus) -> int:
        """Return the epochs of a run with no limit of its own."""
        return TUNE_EPOCHS

    def compared(self, corpus: Corpus) -> tuple[Examples, bool]:
        """Return the texts to compare before and after on, and whether those were held out."""
        if corpus.validation_data is not None:
            return corpus.examples(held_out=True), True
        return corpus.examples().select(np.arange(len(corpus.training[0]))[:_MOST_COMPARED]), False

    def agreement(self, original: Generator) -> Agreement | None:
        """Return how well whatever learned from ratings agrees with those that were held out."""
        return getattr(self.reward, "held_out_agreement", None)

    def _new_scorer(self, kind: type[AnyScorer]) -> AnyScorer:
        encoder, lora = self.settings.encoder, self.settings.lora
        if encoder is None:
            return kind.from_generator(self.model, conditional=self.has_prompts)
        return kind.from_pretrained(encoder, conditional=self.has_prompts, lora_rank=lora)

    def _policy_objective(self) -> Objective:
        options = self.settings.given(*POLICY_SETTINGS, "temperature", "max_length")
        return _ALGORITHMS[self.settings.algorithm or ALGORITHMS[0]](self.reward, **options)


class ByReward(Method):
    """Reinforcement learning on the user's rewards."""

    def __init__(self, model: Generator, settings: TuneSettings, texts: GivenTexts) -> None:
        super().__init__(model, settings, texts)
        self.reward = parse_rewards(settings.reward, model)

    def check_without_targets(self) -> None:
        super().check_without_targets()
        if getattr(self.reward, "needs_references", False):
            names = map(reward_name, as_list(self.settings.reward))
            raise SettingError(f"`reward` {' '.join(names)} needs `targets` to compare with")

    def objective(self, job: Job) -> Objective:
        return self._policy_objective()


class ByRewardModel(Method):
    """RLHF: a reward model is fitted to the ratings, and then stands in for the raters."""

    def __init__(self, model: Generator, settings: TuneSettings, texts: GivenTexts) -> None:
        super().__init__(model, settings, texts)
        self.ratings = _read_ratings(settings.ratings)

    def objective(self, job: Job) -> Objective:
        job.note(f"Fitting a reward model to {len(self.ratings)} ratings.")
        self.reward = reward = self._new_scorer(RewardModel)
        reward.compile()
        reward.fit(self.ratings, callbacks=job.callbacks, verbose=job.verbose)
        job.note(f"Its agreement is {reward.held_out_agreement}.")
        return self._policy_objective()


class ByDirectPreference(Method):
    """DPO: the model learns from preference pairs, with no reward model and no samples."""

    def __init__(self, model: Generator, settings: TuneSettings, texts: GivenTexts) -> None:
        super().__init__(model, settings, texts)
        ratings = _read_ratings(settings.ratings)
        if not all(isinstance(rating, Choice) for rating in ratings):
            name = settings.ratings if is_path(settings.ratings) else "the list of ratings"
            raise SettingError(f"{name}: holds scores, and `dpo` needs preference pairs")
        self.choices, self.held_out = hold_out_ratings(ratings)

    def check_without_targets(self) -> None:
        """Accept any run, since the chosen replies serve as targets."""

    def objective(self, job: Job) -> Objective:
        return DirectPreference()

    def training_data(self, corpus: Corpus) -> Any:
        return self.choices

    def default_epochs(self, corpus: Corpus) -> int:
        return DPO_EPOCHS

    def compared(self, corpus: Corpus) -> tuple[Examples, bool]:
        if corpus.has_targets:
            return super().compared(corpus)
        # The chosen replies then show what fine-tuning has cost in perplexity.
        choices: list[Any] = self.held_out or self.choices[:_MOST_COMPARED]
        return Pairs([x.prompt for x in choices], [x.chosen for x in choices]), bool(self.held_out)

    def agreement(self, original: Generator) -> Agreement | None:
        return DirectPreference.agreement_of(self.model, original, self.held_out)


class ByDiscriminator(Method):
    """A GAN. The discriminator's verdict moves, so there is no reward to choose an epoch by."""

    def check_without_targets(self) -> None:
        raise SettingError("`adversarial` needs `targets`: the real replies")

    def objective(self, job: Job) -> Objective:
        return Adversarial(self._new_scorer(Discriminator), **self.settings.given("temperature"))

    def default_epochs(self, corpus: Corpus) -> int:
        # On a small corpus the usual epochs would end within the discriminator's warm-up.
        batch_tokens = self.settings.batch_tokens or Trainer.default_batch_tokens
        steps = corpus.steps_per_epoch(self.model, batch_tokens)
        return max(TUNE_EPOCHS, _FEWEST_ADVERSARIAL_STEPS // steps)


def choose_method(model: Generator, settings: TuneSettings, texts: GivenTexts) -> Method:
    """Return the method that the settings ask for, checked against the texts."""
    method: Method
    if settings.adversarial:
        method = ByDiscriminator(model, settings, texts)
    elif settings.dpo:
        method = ByDirectPreference(model, settings, texts)
    elif settings.given("ratings"):
        method = ByRewardModel(model, settings, texts)
    else:
        method = ByReward(model, settings, texts)
    if texts.targets is None:
        method.check_without_targets()
    return method


def _read_ratings(source: Any) -> list[Rating]:
    if is_path(source):
        if is_keras_file(source):
            raise SettingError(f"{source}: a fitted reward model goes to `reward`, not `ratings`")
        return read_ratings(source)
    ratings = as_ratings(source)
    check_informative(ratings)
    return ratings
