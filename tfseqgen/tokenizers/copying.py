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
    """Return the targets' ids. A word in neither the vocabulary nor the row's source is unknown."""
    source_tokens = tokenizer.split_tensor(sources, approximate=True)
    return _encode(tokenizer, tokenizer.split_tensor(targets), source_tokens)


def _encode(
    tokenizer: Tokenizer, tokens: tf.RaggedTensor, sources: tf.RaggedTensor
) -> tf.RaggedTensor:
    ids = tokenizer.table.lookup(tokens.values)
    unknown = tf.where(tf.equal(ids, UNKNOWN_ID))
    unknown_in_source = tf.where(tf.equal(tokenizer.table.lookup(sources.values), UNKNOWN_ID))
    keys, key_ids = tf.unique(
        tf.concat([_token_keys(sources, unknown_in_source), _token_keys(tokens, unknown)], 0)
    )
    places = unknown_in_source[:, 0] - tf.gather(
        sources.row_starts(), _rows(sources, unknown_in_source)
    )
    source_keys, token_keys = (
        key_ids[: tf.size(unknown_in_source)],
        key_ids[tf.size(unknown_in_source) :],
    )
    first = tf.gather(tf.math.unsorted_segment_min(places, source_keys, tf.size(keys)), token_keys)
    labels = tf.where(first < tf.int32.max, first + tokenizer.vocabulary_size, UNKNOWN_ID)
    return tokens.with_values(tf.tensor_scatter_nd_update(ids, unknown, tf.cast(labels, tf.int32)))


def _rows(tokens: tf.RaggedTensor, places: tf.Tensor) -> tf.Tensor:
    return tf.gather_nd(tokens.value_rowids(), places)


def _token_keys(tokens: tf.RaggedTensor, places: tf.Tensor) -> tf.Tensor:
    """Return a key for each token at `places`, equal only for one spelling in one row."""
    return tf.strings.as_string(_rows(tokens, places)) + " " + tf.gather_nd(tokens.values, places)
