"""What a generator returns for an input, and what it says of outputs that were cut."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Self

from tfseqgen.data.sentences import join_sentences
from tfseqgen.errors import LostTextWarning

FinishReason = Literal["stop", "length"]


class _Scored(NamedTuple):
    text: str
    log_prob: float


class Generation(_Scored):
    """An output and the model's log P(output | input). It unpacks as `(text, log_prob)`.

    Attributes:
        finish_reason: "length" if `max_length` cut the output, or "stop" if the model or a stop
            string ended it.
        input_truncated: whether the input was past the model's limit, and was read only in part.
    """

    finish_reason: FinishReason
    input_truncated: bool

    def __new__(
        cls,
        text: str,
        log_prob: float,
        finish_reason: FinishReason = "stop",
        input_truncated: bool = False,
    ) -> Self:
        generation = super().__new__(cls, text, log_prob)
        generation.finish_reason = finish_reason
        generation.input_truncated = input_truncated
        return generation

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | vars(self)

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**self._asdict() | changes)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"Generation({fields})"


def joined(sentences: Sequence[Generation], gaps: Sequence[str]) -> Generation:
    """Return a paragraph's output, from those of its sentences."""
    is_cut = any(output.finish_reason == "length" for output in sentences)
    return Generation(
        join_sentences([output.text for output in sentences], gaps),
        sum(output.log_prob for output in sentences),
        "length" if is_cut else "stop",
        any(output.input_truncated for output in sentences),
    )


class Stream(Iterator[str]):
    """The pieces of one output, as they are written.

    Attributes:
        finish_reason: as in `Generation`. It is None until the last piece has been taken.
        input_truncated: as in `Generation`.
    """

    def __init__(
        self, pieces: Generator[str, None, FinishReason], *, input_truncated: bool
    ) -> None:
        self._pieces = pieces
        self.finish_reason: FinishReason | None = None
        self.input_truncated = input_truncated

    def __next__(self) -> str:
        try:
            return next(self._pieces)
        except StopIteration as end:
            self.finish_reason = self.finish_reason or end.value
            raise StopIteration from None

    def close(self) -> None:
        """Stop writing."""
        self._pieces.close()


def warn_of_unfinished(
    count: int, total: int, first_line: int, max_length: int, *, is_constrained: bool = False
) -> None:
    outcome = "or a dead end, and are not valid" if is_constrained else "and were cut"
    warnings.warn(
        f"{count} of {total} outputs reached max_length, {max_length} tokens, {outcome} "
        f"(finish_reason: length); the first is line {first_line}",
        LostTextWarning,
        stacklevel=2,
    )


def longest_prompt(max_source_length: int, max_length: int, max_total_length: int | None) -> int:
    """Return a limit that leaves a reply its room, where the two share the positions."""
    if max_total_length is None:
        return max_source_length
    return min(max_source_length, max(max_total_length - max_length, max_total_length // 2))
