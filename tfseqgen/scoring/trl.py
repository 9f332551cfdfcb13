"""Reward functions that were written for TRL."""

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.samples import Reward, Samples, name_of


def from_trl(function: Callable[..., Any]) -> Reward:
    """Make a reward of a function of the keywords `prompts`, `completions` and table columns.

    If a prompt is a list of messages, its completion is one too. A completion that gets
    None is masked in the result, and is left out of baselines and means.

    >>> def is_right(completions, answer, **_):
    ...     return [float(x == y) for x, y in zip(completions, answer)]
    >>> from_trl(is_right)(Samples(outputs=["4", "5"], columns={"answer": ["4", "4"]}))
    [1.0, 0.0]
    """
    if inspect.iscoroutinefunction(function):
        raise InputError(f"the reward {name_of(function)} is async: wrap it in a plain function")
    signature = inspect.signature(function)
    is_first_call = True

    @functools.wraps(function)
    def reward(samples: Samples) -> Any:
        nonlocal is_first_call
        offered = _keywords(samples)
        keywords = offered
        if not _takes_any_keyword(signature):
            keywords = {name: offered[name] for name in offered if name in signature.parameters}
        try:
            signature.bind(**keywords)
        except TypeError as error:
            raise InputError(
                f"the reward {name_of(function)} is {error}; it can have {', '.join(offered)}. "
                "Further columns come from a table, and only in tuning"
            ) from error
        scores = function(**keywords)
        if not isinstance(scores, list | tuple):
            return scores
        if is_first_call and len(scores) > 1:
            is_first_call = False
            _warn_if_all_none(function, scores)
        is_missing = [score is None for score in scores]
        if not any(is_missing):
            return scores
        return np.ma.array([0.0 if score is None else score for score in scores], mask=is_missing)

    return reward


def _warn_if_all_none(function: Callable[..., Any], scores: Sequence[Any]) -> None:
    if all(score is None for score in scores):
        warnings.warn(
            f"the reward {name_of(function)} gave None for all of its first {len(scores)} "
            "completions, so they teach nothing",
            InputWarning,
            stacklevel=3,
        )


def _takes_any_keyword(signature: inspect.Signature) -> bool:
    return any(x.kind is x.VAR_KEYWORD for x in signature.parameters.values())


def _keywords(samples: Samples) -> dict[str, list[Any]]:
    columns = {name: values for name, values in samples.columns.items() if name != "prompt"}
    prompts = samples.sources or [""] * len(samples)
    completions = [
        text if isinstance(prompt, str) else [{"role": "assistant", "content": text}]
        for prompt, text in zip(prompts, samples.outputs, strict=True)
    ]
    return {**columns, "prompts": prompts, "completions": completions}
