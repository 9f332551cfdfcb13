"""The added tokens of a `tokenizer.json`, found in texts by TensorFlow's ops."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfseqgen.pretrained.patterns import white_space

AddedTokens = Sequence[Mapping[str, Any]]


def are_plain(tokens: AddedTokens) -> bool:
    """Return whether `any_of` finds these tokens exactly where the library does."""
    return not any(x["single_word"] or _has_unclear_edges(x) for x in tokens)


def any_of(tokens: AddedTokens) -> str:
    """Return a pattern for the longest of these tokens, with the spaces that it takes in."""
    spaces, patterns = f"{white_space()}*", []
    for token in sorted(tokens, key=lambda token: -len(token["content"])):
        before, after = (spaces if token[side] else "" for side in ("lstrip", "rstrip"))
        patterns.append(before + re.escape(token["content"]) + after)
    return "|".join(patterns)


def is_one_of(pieces: tf.Tensor, tokens: AddedTokens) -> tf.Tensor:
    if not tokens:
        return tf.zeros_like(pieces, tf.bool)
    return tf.strings.regex_full_match(pieces, any_of(tokens))


def ids_of(pieces: tf.Tensor, tokens: AddedTokens) -> tf.Tensor:
    """Return the id of each piece that is one of the tokens, and -1 for the others."""
    places = tf.where(is_one_of(pieces, tokens))
    texts = tf.gather_nd(pieces, places)
    bare = tf.strings.regex_replace(texts, white_space(), "")
    spellings = tf.constant([token["content"] for token in tokens], tf.string)
    ids = tf.constant([token["id"] for token in tokens], tf.int32)
    exact, stripped = (
        tf.reduce_max(tf.where(tf.equal(x[:, None], spellings), ids, -1), axis=1)
        for x in (texts, bare)
    )
    found = tf.where(exact < 0, stripped, exact)
    return tf.tensor_scatter_nd_update(tf.fill(tf.shape(pieces), -1), places, found)


def _has_unclear_edges(token: Mapping[str, Any]) -> bool:
    """A token may hold a space, unless that could be one that it or its neighbour takes in."""
    text = token["content"]
    return text.split() != [text] and (token["lstrip"] or token["rstrip"] or not text[:1].strip())
