"""Improve a trained model by a reward, by people's ratings or against a discriminator."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import tabulate

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.goals import Goals, add_goal_arguments
from tfseqgen.cli.job import Job
from tfseqgen.cli.runs import INPUTS, Run, add_run_arguments
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.results.result import Result
from tfseqgen.scoring.models import compare_models

DEFAULT_MINUTES, DEFAULT_EPOCHS = 5, 10
_MOST_JUDGED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.keras")
    add_goal_arguments(parser)
    add_run_arguments(parser, default_limit=f"{DEFAULT_EPOCHS} epochs or {DEFAULT_MINUTES} minutes")


def run(arguments: argparse.Namespace) -> None:
    model = kinds.load_generator(arguments.model)
    _check(arguments, model)
    goals = Goals(arguments, model)
    files = Run(arguments)
    job = Job(arguments, (*INPUTS, "model", "ratings"))
    original = model.frozen_copy()
    defaults = {"minutes": DEFAULT_MINUTES, "epochs": goals.epochs(files, DEFAULT_EPOCHS)}
    alarms = Alarms()

    files.announce(model)
    with job.training():
        objectives = goals.objectives(job.callbacks)
    trainer = Trainer(model, objectives)
    trainer.compile(learning_rate=arguments.learning_rate)
    with job.training():
        best = [KeepBest("val_reward", mode="max")] if goals.reward else []
        # A discriminator's verdict moves with the discriminator, so it cannot choose an epoch.
        validation_data = files.validation_data if best else None
        trainer.fit(
            *([goals.choices] if arguments.dpo else files.training),
            validation_data=validation_data,
            callbacks=[*job.callbacks, alarms, *(best if validation_data else [])],
            batch_tokens=arguments.batch_tokens,
            **(kinds.given(arguments, "minutes", "epochs") or defaults),
        )
        kinds.note("Comparing the model with what it was.")
        saved = files.save(model)
        judged = files.validation_data or [side[:_MOST_JUDGED] for side in files.training]
        both = {"before": original, "after": model}
        found = compare_models(both, *judged, reward=goals.reward, seed=job.seed)
        result = {"model": arguments.out, "export": arguments.export, **_values(found)}
        result.update(interrupted=job.interrupted, alarms=alarms.raised, agreement=None)
        for message in doubts(result["before"], result["after"], model.max_length):
            warnings.warn(message, InputWarning, stacklevel=1)
        lines = [_table(found, "held-out" if files.validation_data else "training"), ""]
        lines += [f"{example}\n" for example in found.examples["Outputs"]]
        if agreement := goals.agreement(original):
            result["agreement"] = vars(agreement)
            lines.append(f"Agreement with the ratings: {agreement}.")
        kinds.print_result(arguments, result, "\n".join([*lines, saved]))
    job.finish()


def doubts(before: dict[str, float], after: dict[str, float], max_length: int) -> Iterator[str]:
    """What the closing table shows to be amiss.

    >>> [*doubts({"greedy_words": 5}, {"greedy_words": 60}, 64)][0][:38]
    'greedy outputs now run on for 60 words'
    >>> [*doubts({"greedy_words": 5}, {"greedy_words": 12}, 64)]
    []
    """
    if "sampled_reward" in after and after["sampled_reward"] <= before["sampled_reward"]:
        yield "the reward did not rise: try more minutes, or a lower --learning-rate"
    if after.get("greedy_words", 0) > max(2 * before.get("greedy_words", 0), max_length / 2):
        yield (
            f"greedy outputs now run on for {after['greedy_words']:.0f} words, and may be loops: "
            "lower --kl-target or --learning-rate, or add --likelihood-weight"
        )


def _check(arguments: argparse.Namespace, model: Generator) -> None:
    if Path(arguments.out).exists() and Path(arguments.out).samefile(arguments.model):
        raise InputError(f"{arguments.out}: is the model to tune; give --out another name")
    if isinstance(model, LanguageModel):
        if arguments.source is not None or arguments.target is None:
            raise InputError(f"{arguments.model}: a language model takes --target alone")
    elif arguments.source is None:
        raise InputError(f"{arguments.model}: this model needs --source")


def _values(found: Result) -> dict:
    columns = {**found.systems, **found.controls}
    values = {name: {x: y.value for x, y in scores.items()} for name, scores in columns.items()}
    return {**values, "p_values": {x: y.p_value for x, y in found.systems["after"].items()}}


def _table(found: Result, part: str) -> str:
    values = _values(found)
    rows = [
        [
            metric.replace("_", " ", 1).replace("_", "-"),
            *(column.get(metric) for column in values.values()),
        ]
        for metric in found.metrics
    ]
    headers = [f"{found.settings['lines']} {part} lines", *[*values][:-1], "p of the change"]
    for row in rows:
        row[-1] = row[-1] and max(row[-1], 0.001)  # No p is 0, as rounding would have it.
    return tabulate.tabulate(rows, headers, floatfmt=".3f")
