"""How `EmbedAlign` ranks the substitutes of a word in its sentence.

The KL between posteriors, which the paper uses, cannot see the context: an encoder shifts the word
and its substitute alike. So the score asks the model's own decoders too.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling

# Against the nats of the round trip.
_COSINE_WEIGHT, _NEIGHBOURS_WEIGHT, _RARITY_WEIGHT = 10.0, 0.5, 0.7
_OFFSETS = (-2, -1, 1, 2)
_WHITENED_WORDS = 10_000

Whitening = tuple[tf.Tensor, tf.Tensor]  # A mean to take off, and a matrix.


def whitening_of(model: Any) -> Whitening:
    """Return the map under which the common words' locations vary alike in every direction."""
    ids = tf.range(min(model.tokenizer.vocabulary_size, _WHITENED_WORDS))
    locs = model.parameters_alone(ids)[0].numpy()
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(locs.T)))
    # With few words for each dimension, the smallest variances are noise.
    matrix = directions / np.sqrt(variances + variances.sum() / len(locs))
    return tf.constant(locs.mean(axis=0)), tf.constant(matrix, tf.float32)


def substitute_scores(
    model: Any, whitening: Whitening, ids: tf.Tensor, position: tf.Tensor, candidates: tf.Tensor
) -> tf.Tensor:
    """Score each of `candidates` as a substitute at `position` of the sentence `ids`."""
    words = tf.concat([ids[position][None], candidates], axis=0)
    sentences = _with_word(ids, position, words[:, None])
    locs = _locs(model, sentences, position)
    directions = tf.math.l2_normalize((locs - whitening[0]) @ whitening[1], axis=1)
    scores = _COSINE_WEIGHT * tf.linalg.matvec(directions[1:], directions[0])
    scores += _round_trip(model, locs[:1], candidates)
    if not model.hides_words:
        return scores
    gap = _locs(model, _with_word(ids, position, UNKNOWN_ID)[None], position)[0]
    vectors, _ = model.source_head.rows(candidates)
    # Common words fill any gap well, even without their biases. Ids are in order of frequency.
    rarity = _RARITY_WEIGHT * tf.math.log(tf.cast(candidates, tf.float32))
    neighbours = _NEIGHBOURS_WEIGHT * _neighbours_fit(model, sentences[1:], position)
    return scores + tf.linalg.matvec(vectors, gap) + rarity + neighbours


def _round_trip(model: Any, posterior: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
    """Score the way from a posterior's translations y back to each candidate x.

    That is log sum P(y | z) P(y | x)^(1/2) / p(y). By Bayes' rule, P(y | x) / p(y) is how much y
    favours x. The root keeps one rare translation from deciding, and p follows Zipf's law.
    """
    there = _log_probs(model.target_head, posterior)
    back = _log_probs(model.target_head, model.parameters_alone(candidates)[0])
    log_ranks = tf.math.log(tf.range(1.0, model.target_head.vocabulary_size + 1))
    return tf.reduce_logsumexp(there + back / 2 + log_ranks, axis=1)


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
