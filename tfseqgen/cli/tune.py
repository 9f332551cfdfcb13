"""Improve a trained model by a reward."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import keras

from tfseqgen import callbacks, models, objectives, rewards, samplers, training
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.reward_names import NAMES, parse_rewards
from tfseqgen.cli.runs import Run, Sides, add_run_arguments
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.objectives.reinforce import BASELINES
from tfseqgen.rewards.reward import checked_scores

DEFAULT_MINUTES, DEFAULT_EPOCHS, DEFAULT_KL_WEIGHT = 5, 10, 0.01


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL.keras")
    add(
        "--reward",
        action="append",
        required=True,
        metavar="NAME[=WEIGHT]",
        help=f"{NAMES}; repeat it for a weighted sum",
    )
    add_run_arguments(parser, default_limit=f"{DEFAULT_EPOCHS} epochs or {DEFAULT_MINUTES} minutes")
    add("--num-samples", type=kinds.count, metavar="N", help="for each input (default: 4)")
    add("--baseline", choices=BASELINES, help="default: leave_one_out")
    weight: dict[str, Any] = {"type": kinds.non_negative, "metavar": "W"}
    add("--kl-weight", default=DEFAULT_KL_WEIGHT, help="against drift (%(default)s)", **weight)
    add("--entropy-weight", help="for variety (0)", **weight)
    add("--likelihood-weight", help="of the targets' likelihood (0)", **weight)


def run(arguments: argparse.Namespace) -> None:
    model = kinds.load_generator(arguments.model)
    reward = parse_rewards(arguments.reward, model)
    _check(arguments, model, reward)
    files = Run(arguments)
    keras.utils.set_random_seed(arguments.seed)
    settings = kinds.given(arguments, "num_samples", "baseline", "kl_weight", "entropy_weight")
    goals: list[objectives.Objective] = [objectives.Reinforce(reward, **settings)]
    if arguments.likelihood_weight:
        goals.append(objectives.MaximumLikelihood(weight=arguments.likelihood_weight))
    trainer = training.Trainer(model, goals)
    trainer.compile(learning_rate=arguments.learning_rate)
    defaults = {"minutes": DEFAULT_MINUTES, "epochs": DEFAULT_EPOCHS}
    judged = files.validation_data or files.training

    with files.session(model) as stop:
        kinds.note("Scoring the model as it is.")
        before = _scores(model, reward, judged, arguments.seed)
        best = [callbacks.KeepBest("val_reward", mode="max")] if files.validation_data else []
        trainer.fit(
            *files.training,
            validation_data=files.validation_data,
            callbacks=[stop, *best],
            batch_tokens=arguments.batch_tokens,
            **(kinds.given(arguments, "minutes", "epochs") or defaults),
        )
        kinds.note("Saving, and scoring the tuned model.")
        saved = files.save(model)
        after = _scores(model, reward, judged, arguments.seed)
        if after["sampled_reward"] <= before["sampled_reward"]:
            message = "the reward did not rise: try more minutes, or a lower --learning-rate"
            warnings.warn(message, InputWarning, stacklevel=1)
        result = {"model": arguments.out, "export": arguments.export, "before": before}
        result.update(after=after, interrupted=stop.interrupted)
        part = f"{len(judged[0])} {'held-out' if files.validation_data else 'training'} lines"
        rows = [f"{part:<22}{'before':>10}{'after':>10}"]
        rows += [
            f"{key.replace('_', ' '):<22}{before[key]:10.4f}{after[key]:10.4f}" for key in after
        ]
        kinds.print_result(arguments, result, "\n".join([*rows, saved]))


def _check(arguments: argparse.Namespace, model: models.Generator, reward: rewards.Reward) -> None:
    if Path(arguments.out).exists() and Path(arguments.out).samefile(arguments.model):
        raise InputError(f"{arguments.out}: is the model to tune; give --out another name")
    if isinstance(model, models.LanguageModel):
        if arguments.source is not None or arguments.target is None:
            raise InputError(f"{arguments.model}: a language model takes --target alone")
    elif arguments.source is None:
        raise InputError(f"{arguments.model}: this model needs --source")
    if arguments.target is None and getattr(reward, "needs_references", False):
        raise InputError(f"--reward {' '.join(arguments.reward)} needs --target to compare with")
    if arguments.target is None and arguments.likelihood_weight:
        raise InputError("--likelihood-weight needs --target")


def _scores(
    model: models.Generator, reward: rewards.Reward, sides: Sides, seed: int
) -> dict[str, float]:
    sources = None if isinstance(model, models.LanguageModel) else sides[0]
    references = sides[-1] if sources is None or len(sides) == 2 else None
    scores = {}
    for name, sampler in (("greedy", samplers.Greedy()), ("sampled", samplers.Random(seed=seed))):
        outputs = model.generate(sources or [""] * len(sides[0]), sampler=sampler)
        samples = rewards.Samples(outputs=outputs, sources=sources, references=references)
        scores[f"{name}_reward"] = float(checked_scores(reward, samples).mean())
        scores[f"{name}_words"] = sum(len(output.split()) for output in outputs) / len(outputs)
    return scores
