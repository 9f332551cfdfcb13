"""What a teacher is."""

import abc
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Label(NamedTuple):
    """One output of a teacher. It `is_cut` if its limit of length ended it, or cut its input."""

    text: str
    is_cut: bool = False


class Teacher(abc.ABC):
    """Whatever writes labels: a model on this machine, or one behind a server.

    Attributes:
        name: for messages and records. It holds no folder and no key.
        identity: differs between any two teachers that may write differently.
        batch_size: how many prompts are worth giving to `write` at once.
        refusal: why it last gave an input an empty label, if it has said why.
    """

    name: str
    identity: str
    batch_size: int
    refusal = ""

    @abc.abstractmethod
    def write(
        self, prompts: Sequence[str], samples: int, temperature: float
    ) -> Iterator[tuple[int, list[Label]]]:
        """Yield each prompt's number and its labels, as they come. A temperature of 0 is greedy."""

    @abc.abstractmethod
    def chances(self, prompts: Sequence[str], first: str, second: str) -> list[float]:
        """Return the chance that each prompt's answer is `first`, given that it is either word."""

    def announce(self, count: int, *, at_first: bool = False) -> None:  # noqa: B027
        """Tell the user, before so many of their texts leave this process, or so many at first."""
