"""Ids for words outside the vocabulary, so that a model can copy them.

Such a word's id is the vocabulary's size plus the place where the source first has it.
"""

import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.tokenizers.matching import first_match
from tfseqgen.tokenizers.tokenizer import Tokenizer


def encode_source(tokenizer: Tokenizer, sources: tf.Tensor) -> tf.RaggedTensor:
    tokens = tokenizer.split_tensor(sources, approximate=True)
    return _encode(tokenizer, tokens, tokens)


def encode_target(tokenizer: Tokenizer, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
    """Return the targets' ids. A word that is neither known nor in its source may be spelled."""
    source_tokens = tokenizer.split_tensor(sources, approximate=True)
    tokens = tokenizer.split_tensor(targets)
    ids = _encode(tokenizer, tokens, source_tokens)
    spelled = tokenizer.spelled_out(tokens, tf.equal(ids.values, UNKNOWN_ID))
    return ids if spelled is tokens else _encode(tokenizer, spelled, source_tokens)


def _encode(
    tokenizer: Tokenizer, tokens: tf.RaggedTensor, sources: tf.RaggedTensor
) -> tf.RaggedTensor:
    unknown, words, rows = _unknown_words(tokenizer, tokens)
    in_source, source_words, source_rows = _unknown_words(tokenizer, sources)
    places = in_source[:, 0] - tf.gather(sources.row_starts(), source_rows)
    # One more label stands last, for a word that its source lacks.
    labels = tf.concat([tf.cast(places, tf.int32) + tokenizer.vocabulary_size, [UNKNOWN_ID]], 0)
    copied = tf.gather(labels, first_match(source_words, source_rows, words, rows))
    ids = tokenizer.table.lookup(tokens.values)
    return tokens.with_values(tf.tensor_scatter_nd_update(ids, unknown, copied))


def _unknown_words(tokenizer: Tokenizer, tokens: tf.RaggedTensor) -> tuple[tf.Tensor, ...]:
    """Return the unknown tokens' indices [count, 1] in `tokens.values`, spellings and rows."""
    indices = tf.where(tf.equal(tokenizer.table.lookup(tokens.values), UNKNOWN_ID))
    spellings = tf.gather_nd(tokens.values, indices)
    return indices, spellings, tf.gather_nd(tokens.value_rowids(), indices)
