"""What the user asks every output to be."""

import dataclasses
import enum
import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from tfseqgen.data.texts import as_texts
from tfseqgen.errors import InputError

if TYPE_CHECKING:
    from tfseqgen.constraints.schemas import Validator

_MOST_CHOICES = 10_000
_LONGEST_PATTERN = 100_000
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$#&~-]")
_OUTER_ANCHORS = re.compile(r"\A(\(\?[a-z]+\))?(?:\^|\\A)|(?<!\\)((?:\\\\)*)(?:\$|\\[Zz])\Z")


@dataclasses.dataclass(frozen=True)
class Constraint:
    """A schema as JSON, or else a pattern for whole texts.

    Attributes:
        name: for messages.
        choices: the texts that the pattern was made from, if any.
    """

    name: str
    schema: str | None = None
    pattern: str | None = None
    choices: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, schema: Any = None, regex: Any = None, choices: Sequence[str] | None = None
    ) -> Self | None:
        """Check the keywords of `generate`, and return what they ask for, if anything."""
        has_schema = schema is not None and schema is not False
        if has_schema + (regex is not None) + (choices is not None) > 1:
            raise InputError("give one of schema, regex and choices")
        if has_schema:
            from tfseqgen.constraints.schemas import read_schema  # Its imports take a while.

            return cls("the schema", schema=json.dumps(read_schema(schema), ensure_ascii=False))
        if regex is not None:
            return cls("the regex", pattern=_checked_pattern(regex))
        if choices is None:
            return None
        if isinstance(choices, Iterable) and not isinstance(choices, str):
            choices = [x.value if isinstance(x, enum.Enum) else x for x in choices]
        texts = tuple(dict.fromkeys(as_texts(choices, "choices")))
        if not 0 < len(texts) <= _MOST_CHOICES:
            raise InputError(f"there must be 1 to {_MOST_CHOICES:,} choices, not {len(texts):,}")
        pattern = "|".join(_SPECIAL.sub(r"\\\g<0>", text) for text in texts)
        return cls("the choices", pattern=pattern, choices=texts)


def validator_of(schema: Any) -> "Validator | None":
    """Return what checks texts against any schema that `generate` takes, or None for none."""
    if schema is None:
        return None
    from tfseqgen.constraints.schemas import Validator, read_schema

    return Validator(read_schema(schema))


def _checked_pattern(regex: Any) -> str:
    if isinstance(regex, re.Pattern) and isinstance(regex.pattern, str):
        flags = "".join(x for x in "isx" if regex.flags & getattr(re, x.upper()))
        regex = f"(?{flags}){regex.pattern}" if flags else regex.pattern
    if not (isinstance(regex, str) and 0 < len(regex) <= _LONGEST_PATTERN):
        raise InputError(
            f"the regex must be a text of 1 to {_LONGEST_PATTERN:,} characters, not {regex!r:.60}"
        )
    return _OUTER_ANCHORS.sub(r"\1\2", regex)  # It matches whole texts anyway.
