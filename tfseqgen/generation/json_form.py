"""Examples whose targets are JSON, brought to the one form that a model learns."""

import copy
from collections.abc import Sequence
from typing import TypeVar

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences
from tfseqgen.data.json_texts import are_json, in_one_form, usual_key_order
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import Messages, is_learned
from tfseqgen.data.prompts import Chat

AnyExamples = TypeVar("AnyExamples", bound=Examples)
_TARGETS = {Pairs: ["targets"], PlainTexts: ["texts"], Preferences: ["chosen", "rejected"]}


def targets_of(examples: Examples) -> Sequence[str]:
    """Return what the examples would have a model write."""
    if isinstance(examples, Conversations):
        return [x["content"] for turns in examples.conversations for x in turns if is_learned(x)]
    return next((getattr(examples, name) for name in _target_names(examples)), [])


def key_order_of(examples: Examples, known: Sequence[str] | None) -> tuple[str, ...] | None:
    """Return a model's `key_order` once it has learned these examples, if it had `known` before."""
    if not are_json(targets := targets_of(examples)):
        return None if known is None else tuple(known)
    return usual_key_order(targets, known or ())


def with_one_form(examples: AnyExamples, key_order: Sequence[str] | None) -> AnyExamples:
    """Return the examples with their JSON spaced alike and in this order."""
    if key_order is None or not are_json(targets_of(examples)):
        return examples

    def rewritten(text: str) -> str:
        return text if isinstance(text, Chat) else in_one_form(text, key_order)

    changed = copy.copy(examples)
    if isinstance(changed, Conversations):
        changed.conversations = [
            Messages(
                [{**x, "content": rewritten(x["content"])} if is_learned(x) else x for x in turns],
                turns.tools,
            )
            for turns in changed.conversations
        ]
    for name in _target_names(examples):
        setattr(changed, name, Lines(map(rewritten, getattr(examples, name))))
    return changed


def _target_names(examples: Examples) -> list[str]:
    return next((names for kind, names in _TARGETS.items() if isinstance(examples, kind)), [])
