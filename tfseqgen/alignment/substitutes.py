"""How `EmbedAlign` ranks the substitutes of a word in its sentence.

The KL between posteriors, which the paper uses, cannot see the context: an encoder shifts the word
and its substitute alike. So the score asks the model's own decoders.
"""

from typing import Any

import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling

_FIT_WEIGHT = 0.6  # Against shared translations.
_OFFSETS = (-2, -1, 1, 2)


def substitute_scores(
    model: Any, ids: tf.Tensor, position: tf.Tensor, candidates: tf.Tensor
) -> tf.Tensor:
    """Score each of `candidates` as a substitute at `position` of the sentence `ids`."""
    words = tf.concat([ids[position][None], candidates], axis=0)
    sentences = _with_word(ids, position, words[:, None])
    translations = _log_probs(model.target_head, _locs(model, sentences, position))
    # The Bhattacharyya coefficient of the word's translations and each candidate's.
    scores = tf.reduce_logsumexp((translations[0] + translations[1:]) / 2, axis=1)
    if not model.hides_words:
        return scores
    gap = _locs(model, _with_word(ids, position, UNKNOWN_ID)[None], position)[0]
    vectors, _ = model.source_head.rows(candidates)  # The bias would favour common words.
    fit = tf.linalg.matvec(vectors, gap) + _neighbours_fit(model, sentences[1:], position)
    return scores + _FIT_WEIGHT * fit


def _neighbours_fit(model: Any, sentences: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """Sum the log P of each near word, when it is hidden, over its distance."""
    ids, total = sentences[0], 0.0
    for offset in _OFFSETS:
        place = tf.clip_by_value(position + offset, 0, tf.size(ids) - 1)
        counts = tf.equal(place, position + offset) & (ids[place] > UNKNOWN_ID)
        locs = _locs(model, _with_word(sentences, place, UNKNOWN_ID), place)
        log_probs = _log_probs(model.source_head, locs)[:, ids[place]]
        total += tf.where(counts, log_probs / abs(offset), 0.0)
    return total


def _with_word(ids: tf.Tensor, position: tf.Tensor, word: Any) -> tf.Tensor:
    return tf.where(tf.equal(tf.range(tf.shape(ids)[-1]), position), word, ids)


def _locs(model: Any, sentences: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    return model.parameters_in_context(sentences)[0][:, position]


def _log_probs(head: ComplementarySumSampling, z: tf.Tensor) -> tf.Tensor:
    vectors, biases = head.rows(tf.range(head.vocabulary_size))
    return tf.nn.log_softmax(tf.matmul(z, vectors, transpose_b=True) + biases)
