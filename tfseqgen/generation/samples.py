"""What a reward is given, and what it must return."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from tfseqgen.data.examples import Examples, Pairs, PlainTexts
from tfseqgen.data.prompts import NO_PROMPT, as_given, as_prompt
from tfseqgen.data.tables.records import as_columns
from tfseqgen.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Samples:
    """What a reward scores: lists of equal length, in which item i belongs to output i.

    `sources` is None for a language model on plain texts, and `references` with no targets.
    A source is a text or a list of messages, as it was given. If the inputs came from a table,
    `columns` has every cell of their rows, by the column's name.
    """

    outputs: list[str]
    sources: list[Any] | None = None
    references: list[str] | None = None
    columns: dict[str, list[Any]] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.sources is not None:
            object.__setattr__(self, "sources", [as_given(source) for source in self.sources])

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def source_texts(self) -> list[str] | None:
        """The sources as strings. That of a conversation has its messages, one a line."""
        return None if self.sources is None else [as_prompt(source) for source in self.sources]


Reward = Callable[[Samples], npt.ArrayLike]


def name_of(reward: Reward) -> str:
    return getattr(reward, "__name__", type(reward).__name__)


def is_for_trl(function: Callable[..., Any]) -> bool:
    """Return whether a function asks for `completions` and more, as TRL's rewards do."""
    if not inspect.isfunction(function):
        return False
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    others = [other for name, other in parameters.items() if name != "completions"]
    return "completions" in parameters and any(other.default is other.empty for other in others)


def check_function(reward: Any) -> Reward:
    if not callable(reward) or isinstance(reward, type):
        raise InputError(f"reward must be a function or one such as rewards.Bleu(), not {reward!r}")
    if is_for_trl(reward):
        name = name_of(reward)
        raise InputError(f"{name} takes TRL's arguments: pass rewards.from_trl({name})")
    return reward


def checked_scores(reward: Reward, samples: Samples) -> np.ndarray:
    """Call `reward`, and refuse anything but one finite number for each sample."""
    return masked_scores(reward, samples).data


def masked_scores(reward: Reward, samples: Samples) -> np.ma.MaskedArray:
    """Return what `checked_scores` does, masked where the reward gave a sample no score."""
    count = len(samples)
    returned = check_function(reward)(samples)
    try:
        scores = np.asarray(returned)
    except ValueError:  # Rows of different lengths.
        scores = np.asarray(None)
    if scores.dtype.kind not in "biuf":
        raise InputError(f"the reward {name_of(reward)} must return numbers, not {returned!r:.80}")
    if scores.shape not in ((count,), (count, 1)):
        got = f"{len(scores)} values" if scores.ndim == 1 else f"shape {scores.shape}"
        raise InputError(
            f"the reward {name_of(reward)} returned {got} for {count} samples: "
            "it must return one number for each"
        )
    scores = scores.reshape(count).astype(np.float64)
    is_finite = np.abs(scores) <= np.finfo(np.float32).max
    if not is_finite.all():
        index = is_finite.argmin()
        raise InputError(
            f"the reward {name_of(reward)} returned {scores[index]} for the output "
            f"{samples.outputs[index][:80]!r}: every reward must be finite, and not NaN"
        )
    is_missing = (
        np.ma.getmaskarray(returned).reshape(count) if np.ma.isMaskedArray(returned) else False
    )
    return np.ma.array(scores, mask=is_missing)


def samples_for(examples: Examples, outputs: list[str]) -> Samples:
    """Pair each example with its output. Plain texts are references, and have no sources."""
    inputs, columns = list(examples.inputs), as_columns(examples.records)
    if isinstance(examples, PlainTexts):
        return Samples(outputs=outputs, references=inputs, columns=columns)
    references = list(examples.targets) if isinstance(examples, Pairs) else None
    return Samples(outputs=outputs, sources=inputs, references=references, columns=columns)


def prompts_for(examples: Examples) -> Sequence[str]:
    return [NO_PROMPT] * len(examples) if isinstance(examples, PlainTexts) else examples.inputs
