"""What `tune` aims at: from its flags to a list of objectives."""

import argparse
import math
from typing import Any

from tfseqgen import objectives, ratings
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.reward_names import NAMES, parse_rewards
from tfseqgen.cli.runs import Run
from tfseqgen.errors import InputError
from tfseqgen.generation.discriminator import Discriminator
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.reward_model import RewardModel
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.objectives.policy_gradient import BASELINES
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.text.ratings import hold_out_ratings

KL_WEIGHT, KL_TARGET = 0.01, 2.0
LIKELIHOOD_BESIDE_ADVERSARY = 0.3
# A chatbot is dull in its likeliest replies, so those are what its discriminator must see.
TEMPERATURE_OF_REPLIES = 0.5
_DPO_EPOCHS, _FEWEST_ADVERSARIAL_STEPS = 3, 300
_OF_REINFORCE = ("num_samples", "baseline", "kl_weight", "kl_target", "entropy_weight")


def add_goal_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    repeat = "repeat it for a weighted sum"
    add("--reward", action="append", metavar="NAME[=WEIGHT]", help=f"{NAMES}; {repeat}")
    add("--ratings", metavar="FILE", help="scores or choices, as JSON Lines, CSV or TSV")
    add("--adversarial", action="store_true", help="against a discriminator of the targets")
    add = parser.add_argument
    add("--dpo", action="store_true", help="learn from the choices directly, with no reward model")
    add("--num-samples", type=kinds.count, metavar="N", help="for each input (default: 4)")
    add("--baseline", choices=BASELINES, help="default: leave_one_out")
    add(
        "--temperature", type=kinds.positive, metavar="T", help="of the samples that it learns from"
    )
    drift = f"adapt the KL penalty to hold this drift ({KL_TARGET:g} with --ratings)"
    add("--kl-target", type=kinds.positive, metavar="NATS", help=drift)
    weight: dict[str, Any] = {"type": kinds.non_negative, "metavar": "W"}
    add("--kl-weight", help=f"a fixed penalty on drift ({KL_WEIGHT} with --reward)", **weight)
    add("--entropy-weight", help="for variety (0)", **weight)
    likelihood = (
        f"of the targets' likelihood (0, or {LIKELIHOOD_BESIDE_ADVERSARY} with --adversarial)"
    )
    add("--likelihood-weight", help=likelihood, **weight)


class Goals:
    """Making one checks the flags and reads the ratings, before any long work."""

    def __init__(self, arguments: argparse.Namespace, model: Generator) -> None:
        self.arguments, self.model = arguments, model
        self.reward = parse_rewards(arguments.reward, model) if arguments.reward else None
        self._check_flags()
        self.ratings = ratings.read_ratings(arguments.ratings) if arguments.ratings else []
        if arguments.dpo:
            if not all(isinstance(rating, ratings.Choice) for rating in self.ratings):
                raise InputError(f"{arguments.ratings}: holds scores, and --dpo needs choices")
            self.choices, self.held_out = hold_out_ratings(self.ratings)

    def objectives(self, callbacks: list[Any]) -> list[objectives.Objective]:
        """With ratings, this fits the reward model, with those callbacks."""
        arguments, likelihood = self.arguments, self.arguments.likelihood_weight
        settings = kinds.given(arguments, *_OF_REINFORCE, "temperature")
        goal: objectives.Objective
        if arguments.adversarial:
            if isinstance(self.model, Seq2Seq):
                settings.setdefault("temperature", TEMPERATURE_OF_REPLIES)
            discriminator = Discriminator.from_generator(self.model)
            goal = objectives.Adversarial(discriminator, **settings)
            likelihood = LIKELIHOOD_BESIDE_ADVERSARY if likelihood is None else likelihood
        elif arguments.dpo:
            goal = objectives.DirectPreference()
        else:
            if not {"kl_weight", "kl_target"} & set(settings):
                settings |= {"kl_target": KL_TARGET} if self.ratings else {"kl_weight": KL_WEIGHT}
            self.reward = self.reward or self._reward_model(callbacks)
            goal = objectives.Reinforce(self.reward, **settings)
        return [goal, objectives.MaximumLikelihood(weight=likelihood)] if likelihood else [goal]

    def epochs(self, files: Run, usual: int) -> int:
        if self.arguments.dpo:
            return _DPO_EPOCHS
        if not self.arguments.adversarial:
            return usual
        # On a small corpus the usual epochs would end within the discriminator's warm-up.
        tokens = self.model.target_tokenizer.count_tokens(files.training[-1]).total()
        batch_tokens = self.arguments.batch_tokens or Trainer.default_batch_tokens
        return max(usual, _FEWEST_ADVERSARIAL_STEPS // math.ceil(tokens / batch_tokens))

    def agreement(self, original: Generator) -> ratings.Agreement | None:
        """Of whatever learned from the ratings, on those that were held out."""
        if self.arguments.dpo:
            return objectives.DirectPreference.agreement_of(self.model, original, self.held_out)
        return getattr(self.reward, "held_out_agreement", None)

    def _reward_model(self, callbacks: list[Any]) -> RewardModel:
        kinds.note(f"Fitting a reward model to {len(self.ratings)} ratings.")
        reward = RewardModel.from_generator(self.model)
        reward.compile()
        reward.fit(self.ratings, callbacks=callbacks)
        kinds.note(f"Its agreement is {reward.held_out_agreement}.")
        return reward

    def _check_flags(self) -> None:
        arguments = self.arguments
        if arguments.dpo and arguments.ratings is None:
            raise InputError("--dpo needs --ratings")
        if arguments.dpo or arguments.adversarial:
            unused = kinds.given(arguments, *_OF_REINFORCE, *["temperature"] * arguments.dpo)
            for name in unused:
                mode = "--dpo" if arguments.dpo else "--adversarial"
                raise InputError(f"--{name.replace('_', '-')} does not apply to {mode}")
        if arguments.baseline in (None, "leave_one_out") and arguments.num_samples == 1:
            raise InputError("the leave_one_out baseline needs --num-samples of 2 or more")
        if arguments.target is not None:
            return
        if getattr(self.reward, "needs_references", False):
            raise InputError(
                f"--reward {' '.join(arguments.reward)} needs --target to compare with"
            )
        if arguments.adversarial:
            raise InputError("--adversarial needs --target: the real replies")
        if arguments.likelihood_weight and not arguments.dpo:
            raise InputError("--likelihood-weight needs --target")
