"""The added tokens of a `tokenizer.json`, found in texts by TensorFlow's ops."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfseqgen.pretrained.patterns import white_space

AddedTokens = Sequence[Mapping[str, Any]]


def are_plain(tokens: AddedTokens) -> bool:
    """Return whether `any_of` finds these tokens exactly where the library does."""
    return not any(x["single_word"] or x["content"].split() != [x["content"]] for x in tokens)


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
    bare = tf.strings.regex_replace(tf.gather_nd(pieces, places), white_space(), "")
    spellings = tf.constant([token["content"] for token in tokens], tf.string)
    ids = tf.constant([token["id"] for token in tokens], tf.int32)
    found = tf.reduce_max(tf.where(tf.equal(bare[:, None], spellings), ids, -1), axis=1)
    return tf.tensor_scatter_nd_update(tf.fill(tf.shape(pieces), -1), places, found)
