"""Ids for words outside the vocabulary, so that a model can copy them.

Such a word's id is the vocabulary's size plus the place where the source first has it.
"""

import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.tokenizers.tokenizer import Tokenizer


def encode_source(tokenizer: Tokenizer, sources: tf.Tensor) -> tf.RaggedTensor:
    tokens = tokenizer.split_tensor(sources, approximate=True)
    return _encode(tokenizer, tokens, tokens)


def encode_target(tokenizer: Tokenizer, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
    """A word that neither the vocabulary nor the row's source has is the unknown token."""
    source_tokens = tokenizer.split_tensor(sources, approximate=True)
    return _encode(tokenizer, tokenizer.split_tensor(targets), source_tokens)


def _encode(
    tokenizer: Tokenizer, tokens: tf.RaggedTensor, sources: tf.RaggedTensor
) -> tf.RaggedTensor:
    ids = tokenizer.table.lookup(tokens.values)
    unknown = tf.where(tf.equal(ids, UNKNOWN_ID))
    others = tf.where(tf.equal(tokenizer.table.lookup(sources.values), UNKNOWN_ID))
    names, kinds = tf.unique(tf.concat([_names(sources, others), _names(tokens, unknown)], 0))
    places = others[:, 0] - tf.gather(sources.row_starts(), _rows(sources, others))
    theirs, ours = kinds[: tf.size(others)], kinds[tf.size(others) :]
    first = tf.gather(tf.math.unsorted_segment_min(places, theirs, tf.size(names)), ours)
    labels = tf.where(first < tf.int32.max, first + tokenizer.vocabulary_size, UNKNOWN_ID)
    return tokens.with_values(tf.tensor_scatter_nd_update(ids, unknown, tf.cast(labels, tf.int32)))


def _rows(tokens: tf.RaggedTensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather_nd(tokens.value_rowids(), places)


def _names(tokens: tf.RaggedTensor, places: tf.Tensor) -> tf.Tensor:
    """The same for two tokens only if they are spelled alike and stand in the same row."""
    return tf.strings.as_string(_rows(tokens, places)) + " " + tf.gather_nd(tokens.values, places)
