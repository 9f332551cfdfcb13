"""From a constraint and a model's tokens to the guide that enforces it."""

import json
from collections.abc import Collection, Sequence

import numpy as np

from tfseqgen.constraints import schemas
from tfseqgen.constraints.automaton import START, TooLarge, automaton_of
from tfseqgen.constraints.automaton_guide import AutomatonGuide
from tfseqgen.constraints.constraint import Constraint
from tfseqgen.constraints.grammar_guide import GrammarGuide, check_grammar
from tfseqgen.constraints.guide import Guide, usable_tokens
from tfseqgen.constraints.regular_schemas import Irregular, pattern_of
from tfseqgen.constraints.token_masks import token_masks
from tfseqgen.errors import InputError
from tfseqgen.tokenizers.token_texts import TokenTexts
from tfseqgen.tokenizers.tokenizer import Tokenizer

_PUNCTUATION = {"object": '{}":', "array": "[]", "string": '"'}


def make_guide(
    constraint: Constraint, tokenizer: Tokenizer, barred: Collection[int], key_order: Sequence[str]
) -> Guide:
    """Return an automaton's guide or, for a schema that has none, a grammar's.

    Args:
        barred: the ids that the model never writes as they stand.
        key_order: that in which the model has learned to write JSON.
    """
    tokens = tokenizer.token_texts()
    is_usable = usable_tokens(tokens, barred)
    if constraint.schema is None:
        _check_literals(constraint.choices, tokenizer, constraint.name)
        return _automaton_guide(str(constraint.pattern), tokens, is_usable, constraint.name)
    schema = schemas.as_followed(json.loads(constraint.schema), key_order)
    kinds = {str(node.get("type")) for _, node in schemas.subschemas(schema)}
    signs = "".join(signs for kind, signs in _PUNCTUATION.items() if kind in kinds)
    _check_characters(signs, tokens, is_usable, constraint.name)
    _check_literals(schemas.literals(schema), tokenizer, constraint.name)
    try:
        return _automaton_guide(pattern_of(schema), tokens, is_usable, constraint.name)
    except (Irregular, TooLarge) as cause:
        irregularity = str(cause) if isinstance(cause, Irregular) else "too many states"
    check_grammar(schema)
    return GrammarGuide(tokens, is_usable, schema, irregularity)


def _automaton_guide(
    pattern: str, tokens: TokenTexts, is_usable: np.ndarray, name: str
) -> AutomatonGuide:
    automaton = automaton_of(pattern, name)
    masks = token_masks(automaton, tokens, is_usable, name)
    if not masks.is_live[2 * START + 1]:
        if (example := automaton.shortest_text()) is None:
            raise InputError(f"{name}: matches no text")
        _check_characters(example, tokens, is_usable, name)
        raise _unwritable(name, f"any text that matches, such as {example!r:.60}")
    return AutomatonGuide(tokens, automaton, masks)


def _check_characters(text: str, tokens: TokenTexts, is_usable: np.ndarray, name: str) -> None:
    held = set(b"".join(tokens.texts[is_usable]) + b" ")
    for character in text:
        if not held.issuperset(character.encode()):
            raise _unwritable(name, repr(character))


def _check_literals(texts: Sequence[str], tokenizer: Tokenizer, name: str) -> None:
    """A choice that the model has no tokens for would silently never be made."""
    written = tokenizer.decode(tokenizer.encode(texts)) if texts else []
    for text, back in zip(texts, written, strict=True):
        if "".join(text.split()) != "".join(back.split()):
            raise _unwritable(name, f"{text!r:.60}")


def _unwritable(name: str, what: str) -> InputError:
    return InputError(
        f"{name}: this model's tokens cannot write {what}. "
        "Training on targets that hold it adds the tokens"
    )
