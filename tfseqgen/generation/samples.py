"""What a reward is given, and what it must return."""

import dataclasses
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Samples:
    """Lists of equal length: item i of each belongs to output i.

    `sources` is None for a language model on plain texts, and `references` with no targets.
    """

    outputs: list[str]
    sources: list[str] | None = None
    references: list[str] | None = None

    def __len__(self) -> int:
        return len(self.outputs)


Reward = Callable[[Samples], npt.ArrayLike]


def name_of(reward: Reward) -> str:
    return getattr(reward, "__name__", type(reward).__name__)


def checked_scores(reward: Reward, samples: Samples) -> np.ndarray:
    """Call `reward`, and refuse anything but one finite number for each sample."""
    count = len(samples)
    returned = reward(samples)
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
    return scores
