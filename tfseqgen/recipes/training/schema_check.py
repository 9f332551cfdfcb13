"""Checking a run's targets against the schema that its model is to keep."""

from collections.abc import Callable, Iterable

from tfseqgen.constraints.grammar_guide import check_grammar
from tfseqgen.constraints.schemas import Schema, Validator, as_followed
from tfseqgen.errors import InputError


def check_targets(schema: Schema, targets: Iterable[str], place_of: Callable[[int], str]) -> None:
    """Refuse a schema that cannot be followed, or targets that a model under it could not write."""
    followed = as_followed(schema)
    check_grammar(followed)
    validator = Validator(followed)
    faults = ((row, x) for row, x in enumerate(targets) if not validator.is_valid(x))
    if (first := next(faults, None)) is None:
        return
    (row, target), more = first, sum(1 for _ in faults)
    cause = Validator(schema).fault_of(target) or (
        f"{validator.fault_of(target)}. A model writes only the properties that the schema lists, "
        "unless it sets additionalProperties to true"
    )
    others = f", nor do {more:,} more" if more else ""
    raise InputError(f"{place_of(row)}: the target does not fit the schema{others}: {cause}")
