"""The rewards that `tune` takes by name, and how a checkpoint knows a reward."""

import functools
import inspect
import json
import math
import modulefinder
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from tfseqgen import rewards
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, name_of
from tfseqgen.generation.scorers.loading import load_reconstructor, load_scorer
from tfseqgen.generation.scorers.reconstructor import Reconstructor
from tfseqgen.migrations.layouts import in_order, old_variable_order
from tfseqgen.objectives.rollout_objective import check_reward
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.shared_settings import REWARD_NAMES
from tfseqgen.recipes.teacher_settings import is_question
from tfseqgen.rewards.reward import attach_reward
from tfseqgen.rewards.weighted_sum import terms_of
from tfseqgen.scoring.metric_names import NO_REVERSE_MODEL, RECONSTRUCTION
from tfseqgen.scoring.own_functions import load_function
from tfseqgen.scoring.text_classifier import TextClassifier
from tfseqgen.storage import digest, is_keras_file

_BY_MODEL: dict[str, Any] = {
    "fluency": rewards.Fluency,
    RECONSTRUCTION: load_reconstructor,
    "similarity": rewards.Similarity,
    "source-similarity": functools.partial(rewards.Similarity, to="source"),
}


def as_list(specs: Any) -> list[Any]:
    """Return one reward or several as a list."""
    return list(specs) if isinstance(specs, list | tuple) else [specs]


def parse_rewards(
    specs: Any, model: Generator | None, *, has_pairs: bool = False, teacher: Any = None
) -> Reward:
    """Return one reward for a model, from one or more rewards, NAMEs or NAME=WEIGHTs.

    Args:
        model: None for one that answers its inputs, and is yet to be made.
        has_pairs: the caller can fit a reconstructor, and put it in by `with_reconstructor`.
        teacher: the function that opens the judge of `ask:` and `prefer:`, if there is one.
    """
    terms = [_question(spec, teacher) or _term(spec, model) for spec in as_list(specs)]
    reward = terms[0][0] if len(terms) == 1 and terms[0][1] == 1 else rewards.WeightedSum(terms)
    if lacks_reconstructor(reward) and not has_pairs:
        raise SettingError(f"`reward` {RECONSTRUCTION}: {NO_REVERSE_MODEL}")
    if model is not None:
        attach_reward(reward, model)  # No trainer does so for a judge, or for best-of-n.
    return reward


def lacks_reconstructor(reward: Reward | None) -> bool:
    """Return whether a parsed reward has a term whose reverse model is yet to be trained."""
    return any(term is _reconstructor_to_come for term in terms_of(reward))


def with_reconstructor(reward: Reward, reconstructor: Reconstructor) -> Reward:
    """Return a parsed reward, with the reconstructor that it lacked."""
    if isinstance(reward, rewards.WeightedSum):
        return rewards.WeightedSum(
            [(with_reconstructor(term, reconstructor), weight) for term, weight in reward.terms]
        )
    return reconstructor if reward is _reconstructor_to_come else reward


def reward_name(spec: Any) -> str:
    """Return a reward's name for a table or a message."""
    return spec if isinstance(spec, str) else name_of(spec)


def reward_digest(specs: Any) -> str:
    """Return a digest that changes with a reward's code, its settings or its weights."""
    return digest(part for spec in as_list(specs) for part in _contents(spec))


def reward_files(specs: Any) -> list[Path]:
    """Return the files of code and of reward models that the named rewards are read from."""
    names = [
        spec.partition("=")[0]
        for spec in as_list(specs)
        if isinstance(spec, str) and not is_question(spec)
    ]
    names = [name.partition(":")[2] if _is_by_model(name) else name for name in names]
    paths = [Path(name if is_keras_file(name) else name.rpartition(":")[0]) for name in names]
    return [path for path in paths if path.suffix == ".py" or is_keras_file(path)]


def _reconstructor_to_come(samples: Samples) -> list[float]:
    raise SettingError(f"`reward` {RECONSTRUCTION}: {NO_REVERSE_MODEL}")


def _contents(reward: Any) -> Iterator[bytes]:
    if isinstance(reward, str):
        for path in reward_files(reward):
            if is_keras_file(path):
                yield path.read_bytes()
            else:
                yield from _code_with_its_neighbours(path)
    elif isinstance(reward, rewards.WeightedSum):
        for term, weight in reward.terms:
            yield f"{weight}".encode()
            yield from _contents(term)
    elif isinstance(reward, keras.Model):
        weights = in_order(reward.trainable_weights, old_variable_order(reward))  # As stored.
        yield from (weight.numpy().tobytes() for weight in weights)
    elif hasattr(reward, "get_config"):
        yield json.dumps([name_of(reward), reward.get_config()], default=str).encode()
    else:
        try:
            yield inspect.getsource(reward if inspect.isroutine(reward) else type(reward)).encode()
        except (OSError, TypeError):  # Typed at a prompt, or built in.
            yield name_of(reward).encode()


def _is_by_model(name: str) -> bool:
    return name.partition(":")[0].lower() in _BY_MODEL


def _code_with_its_neighbours(path: Path) -> Iterator[bytes]:
    finder = modulefinder.ModuleFinder([str(path.resolve().parent)], excludes=["tfseqgen"])
    finder.run_script(str(path))
    for _, module in sorted(finder.modules.items()):
        if file := getattr(module, "__file__", None):
            yield Path(file).read_bytes()


def _question(spec: Any, teacher: Any) -> tuple[Reward, float] | None:
    """Return the term of `ask:QUESTION` or `prefer:QUESTION`. A question may hold any sign."""
    if not is_question(spec):
        return None
    kind, _, question = spec.partition(":")
    if teacher is None:
        raise SettingError(f"`reward` {kind}: needs a `teacher`, to put the question to")
    weighted = re.fullmatch(r"(.*\?)=(-?\d*\.?\d+)", question.strip(), re.DOTALL)
    question, weight = (weighted[1], float(weighted[2])) if weighted else (question, 1.0)
    return (rewards.Ask if kind.lower() == "ask" else rewards.Prefer)(teacher(), question), weight


def _term(spec: Any, model: Generator | None) -> tuple[Reward, float]:
    if not isinstance(spec, str):
        return check_reward(spec), 1.0
    name, equals, weight = spec.partition("=")
    try:
        factor = float(weight) if equals else 1.0
    except ValueError:
        factor = math.nan
    if not math.isfinite(factor):
        raise SettingError(f"`reward` {spec}: the weight {weight!r} is not a number")
    return _named(name, model), factor


def _named(name: str, model: Generator | None) -> Reward:
    kind, _, model_name = name.partition(":")
    if kind.lower() == RECONSTRUCTION and model and not model.is_conditional:
        raise SettingError(f"`reward` {name}: needs sources, and this model takes none")
    if kind.lower() in _BY_MODEL and model_name:
        return _BY_MODEL[kind.lower()](model_name)
    if name.lower() == RECONSTRUCTION:
        return _reconstructor_to_come
    if is_keras_file(name):
        return _scorer(name, model)
    path, _, function = name.rpartition(":")
    if path.endswith(".py") or name.endswith(".py"):
        return load_function(name)
    if is_pretrained(path):
        return rewards.Classifier(path, function)
    if is_pretrained(name):
        labels = ", ".join(map(str, TextClassifier.from_pretrained(name).classes))
        raise SettingError(f"`reward` {name}: add :LABEL, with one of {labels}")
    match name.lower().split(":"):
        case ["bleu"]:
            return rewards.Bleu()
        case ["chrf"]:
            return rewards.Chrf()
        case ["exact"]:
            return rewards.Exact()
        case ["json_valid" | "json-valid"]:
            return rewards.JsonValid()
        case ["json_exact" | "json-exact"]:
            return rewards.JsonExact()
        case ["json_f1" | "json-f1"]:
            return rewards.JsonF1()
        case ["rouge" | "rougel"]:
            return rewards.Rouge()
        case ["rouge1" | "rouge2" as variant]:
            return rewards.Rouge(variant=variant[-1])
        case ["length"]:
            return rewards.Length()
        case ["length", words] if words.isdecimal():
            return rewards.Length(int(words))
    raise SettingError(f"`reward` {name}: not one of {REWARD_NAMES}")


def _scorer(path: str, model: Generator | None) -> Reward:
    scorer = load_scorer(path)
    if scorer.needs_sources and model and not model.is_conditional:
        raise InputError(f"{path}: scores replies to prompts, and this model takes no prompts")
    return scorer
