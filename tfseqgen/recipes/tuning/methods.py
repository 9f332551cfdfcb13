"""The ways in which `tune` fine-tunes: from its settings to a list of objectives."""

import collections
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.ratings import Rating, as_ratings, check_informative, hold_out_ratings
from tfseqgen.errors import SettingError
from tfseqgen.generation.discriminator import Discriminator
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.reward_model import RewardModel
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives import GRPO, PPO, Adversarial, DirectPreference, Objective, Reinforce
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.ratings import Agreement, Choice, read_ratings
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.recipes.job import Job
from tfseqgen.recipes.reward_names import as_list, is_keras_file, parse_rewards, reward_name
from tfseqgen.recipes.tuning.settings import DPO_EPOCHS, POLICY_SETTINGS, TUNE_EPOCHS
from tfseqgen.rewards import Bleu, Chrf, Rouge
from tfseqgen.storage import is_path

AnyScorer = TypeVar("AnyScorer", RewardModel, Discriminator)

_ALGORITHMS: dict[str, Any] = {"reinforce": Reinforce, "grpo": GRPO, "ppo": PPO}
_OF_THE_KL = {"kl_weight", "kl_target"}
_MOST_COMPARED = 1000
KL_WEIGHT = 0.01
KL_TARGET = 2.0
LIKELIHOOD_BESIDE_ADVERSARY = 0.3
LIKELIHOOD_BESIDE_REWARD = 0.1  # A pretrained model soon finds what a reward overlooks.
TEMPERATURE_BESIDE_TARGETS = 0.7  # At 1, it mends faults that its likeliest outputs do not have.
# A metric is noisy, and at the usual rate a model from scratch learns the targets by heart.
FOR_A_METRIC = {"kl_weight": 0.003, "learning_rate": 3e-4}
_FEWEST_ADVERSARIAL_STEPS = 300
_PRETRAINED_WARM_UP = 15  # It can read already, and its steps take seconds each.
# A chatbot is dull in its likeliest replies, so those are what its discriminator must see.
_TEMPERATURE_OF_REPLIES = 0.5


class Method:
    """Making one reads and checks what it learns from, before any long work.

    Args:
        given: the settings that the user has chosen.

    Attributes:
        reward: what the epochs are chosen by, and the models compared by, if there is one.
    """

    reward: Reward | None = None

    def __init__(self, model: Generator, given: Mapping[str, Any], texts: GivenTexts) -> None:
        self.model = model
        self.given = given
        self.has_prompts = texts.sources is not None
        self.has_targets = texts.targets is not None

    @property
    def options(self) -> dict[str, Any]:
        """Every setting, given or not."""
        return collections.defaultdict(type(None), {**self.applied_defaults(), **self.given})

    def applied_defaults(self) -> dict[str, Any]:
        """The method's own defaults that the user has not overridden."""
        taken = set(self.given)
        if taken & _OF_THE_KL:
            taken |= _OF_THE_KL
        return {name: value for name, value in self.defaults().items() if name not in taken}

    def defaults(self) -> dict[str, Any]:
        """Those that depend on the method."""
        return {}

    def check_without_targets(self) -> None:
        if self.given.get("likelihood_weight"):
            raise SettingError("`likelihood_weight` needs `targets`")

    def objective(self, job: Job) -> Objective:
        raise NotImplementedError

    def new_scorer(self, kind: type[AnyScorer]) -> AnyScorer:
        if self.options["encoder"] is None:
            return kind.from_generator(self.model, conditional=self.has_prompts)
        settings = {"conditional": self.has_prompts, "lora_rank": self.options["lora"]}
        return kind.from_pretrained(self.options["encoder"], **settings)

    def training_data(self, corpus: Corpus) -> Any:
        return corpus.examples()

    def default_epochs(self, corpus: Corpus) -> int:
        return TUNE_EPOCHS

    def compared(self, corpus: Corpus) -> tuple[Examples, bool]:
        """The texts to compare before and after on, and whether those were held out."""
        if corpus.validation_data is not None:
            return corpus.examples(held_out=True), True
        return corpus.examples().select(np.arange(len(corpus.training[0]))[:_MOST_COMPARED]), False

    def agreement(self, original: Generator) -> Agreement | None:
        """Of whatever learned from ratings, on those that were held out."""
        return getattr(self.reward, "held_out_agreement", None)


class ByReward(Method):
    def __init__(self, model: Generator, given: Mapping[str, Any], texts: GivenTexts) -> None:
        super().__init__(model, given, texts)
        self.reward = parse_rewards(given["reward"], model)

    def defaults(self) -> dict[str, Any]:
        defaults = {"kl_weight": KL_WEIGHT}
        is_pretrained = self.model.backbone.training_defaults.most_compared is not None
        if isinstance(self.reward, Bleu | Chrf | Rouge):
            return defaults if is_pretrained else FOR_A_METRIC
        if is_pretrained and self.has_targets:
            defaults["likelihood_weight"] = LIKELIHOOD_BESIDE_REWARD
            defaults["temperature"] = TEMPERATURE_BESIDE_TARGETS
        return defaults

    def check_without_targets(self) -> None:
        super().check_without_targets()
        if getattr(self.reward, "needs_references", False):
            names = map(reward_name, as_list(self.options["reward"]))
            raise SettingError(f"`reward` {' '.join(names)} needs `targets` to compare with")

    def objective(self, job: Job) -> Objective:
        return _policy_objective(self.reward, self.options)


class ByRewardModel(Method):
    """RLHF: a reward model is fitted to the ratings, and then stands in for the raters."""

    def __init__(self, model: Generator, given: Mapping[str, Any], texts: GivenTexts) -> None:
        super().__init__(model, given, texts)
        self.ratings = _read_ratings(given["ratings"])

    def defaults(self) -> dict[str, Any]:
        return {"kl_target": KL_TARGET}

    def objective(self, job: Job) -> Objective:
        job.note(f"Fitting a reward model to {len(self.ratings)} ratings.")
        self.reward = reward = self.new_scorer(RewardModel)
        reward.compile()
        reward.fit(self.ratings, callbacks=job.callbacks, verbose=job.verbose)
        job.note(f"Its agreement is {reward.held_out_agreement}.")
        return _policy_objective(reward, self.options)


class ByDirectPreference(Method):
    def __init__(self, model: Generator, given: Mapping[str, Any], texts: GivenTexts) -> None:
        super().__init__(model, given, texts)
        ratings = _read_ratings(given["ratings"])
        if not all(isinstance(rating, Choice) for rating in ratings):
            name = given["ratings"] if is_path(given["ratings"]) else "the list of ratings"
            raise SettingError(f"{name}: holds scores, and `dpo` needs preference pairs")
        self.choices, self.held_out = hold_out_ratings(ratings)

    def check_without_targets(self) -> None:
        """The chosen replies serve as targets."""

    def objective(self, job: Job) -> Objective:
        return DirectPreference()

    def training_data(self, corpus: Corpus) -> Any:
        return self.choices

    def default_epochs(self, corpus: Corpus) -> int:
        return DPO_EPOCHS

    def compared(self, corpus: Corpus) -> tuple[Examples, bool]:
        """With no targets, the chosen replies show what fine-tuning has cost in perplexity."""
        if corpus.has_targets:
            return super().compared(corpus)
        choices: list[Any] = self.held_out or self.choices[:_MOST_COMPARED]
        return Pairs([x.prompt for x in choices], [x.chosen for x in choices]), bool(self.held_out)

    def agreement(self, original: Generator) -> Agreement | None:
        return DirectPreference.agreement_of(self.model, original, self.held_out)


class ByDiscriminator(Method):
    """Its verdict moves with the discriminator, so there is no reward to choose an epoch by."""

    def defaults(self) -> dict[str, Any]:
        temperature = _TEMPERATURE_OF_REPLIES if self.has_prompts else 1.0
        return {"likelihood_weight": LIKELIHOOD_BESIDE_ADVERSARY, "temperature": temperature}

    def check_without_targets(self) -> None:
        raise SettingError("`adversarial` needs `targets`: the real replies")

    def objective(self, job: Job) -> Objective:
        discriminator = self.new_scorer(Discriminator)
        settings = {"temperature": self.options["temperature"]}
        if isinstance(discriminator.backbone, CheckpointBackbone):
            settings["warm_up"] = _PRETRAINED_WARM_UP
        return Adversarial(discriminator, **settings)

    def default_epochs(self, corpus: Corpus) -> int:
        # On a small corpus the usual epochs would end within the discriminator's warm-up.
        tokens = self.model.target_tokenizer.count_tokens(corpus.training[-1]).total()
        batch_tokens = self.options["batch_tokens"] or Trainer.default_batch_tokens
        return max(TUNE_EPOCHS, _FEWEST_ADVERSARIAL_STEPS // math.ceil(tokens / batch_tokens))


def choose_method(model: Generator, given: Mapping[str, Any], texts: GivenTexts) -> Method:
    kind: type[Method] = ByDirectPreference if given.get("dpo") else ByRewardModel
    if given.get("adversarial"):
        kind = ByDiscriminator
    elif "reward" in given:
        kind = ByReward
    return kind(model, given, texts)


def _policy_objective(reward: Any, options: Mapping[str, Any]) -> Objective:
    kind = _ALGORITHMS[options["algorithm"] or "reinforce"]
    names = (*POLICY_SETTINGS, "temperature", "max_length")
    settings = {name: options[name] for name in names if options[name] is not None}
    return kind(reward, **settings)


def _read_ratings(source: Any) -> list[Rating]:
    if is_path(source):
        if is_keras_file(source):
            raise SettingError(f"{source}: a fitted reward model goes to `reward`, not `ratings`")
        return read_ratings(source)
    ratings = as_ratings(source)
    check_informative(ratings)
    return ratings
