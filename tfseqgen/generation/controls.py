"""Decoding controls: what the user asks of every output, whichever sampler writes it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypedDict

from tfseqgen.constraints.constraint import Constraint
from tfseqgen.data.texts import as_texts
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.samplers.phrases import BannedWords, StopStrings
from tfseqgen.samplers.rules import Rules
from tfseqgen.tokenizers.tokenizer import Tokenizer

_LONGEST_NGRAM = 64
_MOST_PHRASES = 10_000
_LONGEST_PHRASE = 200
_SET_ASIDE: dict[str, Any] = {
    name: getattr(Rules(), name)
    for name in (
        "forces_end",
        "min_length",
        "min_new_tokens",
        "no_repeat_ngram_size",
        "banned_first",
    )
}


class ControlOptions(TypedDict, total=False):
    """The keyword arguments that `Generator.generate` describes."""

    min_length: int | None
    repetition_penalty: float | None
    no_repeat_ngram_size: int | None
    banned_words: str | Sequence[str] | None
    prefix: str | None
    stop: str | Sequence[str] | None
    schema: Any
    regex: str | None
    choices: Sequence[str] | None


@dataclasses.dataclass(frozen=True)
class Controls:
    """The decoding controls, checked. None leaves a checkpoint's own setting as it is."""

    min_length: int | None = None
    repetition_penalty: float | None = None
    no_repeat_ngram_size: int | None = None
    banned_words: tuple[str, ...] = ()
    prefix: str = ""
    stop: tuple[str, ...] = ()
    constraint: Constraint | None = None

    @classmethod
    def of(cls, options: ControlOptions, own_schema: str | None = None) -> "Controls":
        """Check the options. A model's `own_schema` holds unless they set it aside."""
        if unknown := sorted(options.keys() - ControlOptions.__optional_keys__):
            known = ", ".join(ControlOptions.__annotations__)
            raise TypeError(f"unexpected keyword {unknown[0]!r}; the decoding controls are {known}")
        if (length := options.get("min_length")) is not None:
            length = require_count("min_length", length, minimum=0)
        if (penalty := options.get("repetition_penalty")) is not None:
            penalty = require_positive("repetition_penalty", penalty)
        if (size := options.get("no_repeat_ngram_size")) is not None:
            size = require_count("no_repeat_ngram_size", size, minimum=0)
            if size > _LONGEST_NGRAM:
                raise InputError(f"no_repeat_ngram_size can be at most {_LONGEST_NGRAM}")
        if not isinstance(prefix := options.get("prefix") or "", str):
            raise InputError(f"prefix must be one text, for every output, not {prefix!r:.60}")
        banned_words = _phrases("banned_words", options.get("banned_words"))
        stop = _phrases("stop", options.get("stop"))
        schema, advice = options.get("schema"), ""
        constraint = Constraint.of(schema, options.get("regex"), options.get("choices"))
        if constraint is None and own_schema is not None and schema is not False:
            constraint = Constraint("the model's schema", schema=own_schema)
            advice = "; schema=False (--no-schema) sets that aside"
        others = {"min_length": length, "no_repeat_ngram_size": size}
        for name, value in (others | {"banned_words": banned_words, "stop": stop}).items():
            if constraint and value:
                raise InputError(f"{name} could leave no way to obey {constraint.name}{advice}")
        return cls(length, penalty, size, banned_words, prefix, stop, constraint)

    def added_to(self, rules: Rules | None, tokenizer: Tokenizer) -> Rules | None:
        """Return a model's own rules, with every control but the prefix added."""
        changes: dict = {}
        if self.constraint and rules:  # It alone says what may be written, and when to end.
            rules = dataclasses.replace(rules, **_SET_ASIDE)
        if self.min_length is not None:
            changes.update(min_length=0, min_new_tokens=self.min_length)
        if self.repetition_penalty is not None:
            changes["repetition_penalty"] = self.repetition_penalty
        if self.no_repeat_ngram_size is not None:
            changes["no_repeat_ngram_size"] = self.no_repeat_ngram_size
        if self.banned_words:
            changes["banned_words"] = BannedWords(self.banned_words, tokenizer)
        if self.stop:
            changes["stop"] = StopStrings(self.stop, tokenizer)
        return dataclasses.replace(rules or Rules(), **changes) if changes else rules


def _phrases(name: str, given: str | Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    phrases = as_texts([given] if isinstance(given, str) else given, name)
    if len(phrases) > _MOST_PHRASES or any(len(text) > _LONGEST_PHRASE for text in phrases):
        raise InputError(
            f"{name} can hold {_MOST_PHRASES:,} texts of {_LONGEST_PHRASE} characters at most"
        )
    return tuple(phrases)
