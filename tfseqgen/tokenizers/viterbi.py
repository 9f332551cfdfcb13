"""Viterbi's search for the likeliest split of words into pieces, in TensorFlow's ops.

The characters of all words lie end to end, so one long word adds no padding to the others.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from tfseqgen.ops.ragged_rows import rows_of_values


def likeliest_pieces(
    words: tf.Tensor, score: Callable[[tf.Tensor], tf.Tensor], longest: int, *, from_end: bool
) -> tf.RaggedTensor:
    """Split words [words] into the pieces [words, (pieces)] whose scores have the highest sum.

    Args:
        score: gives the log-probability of each candidate piece, or minus infinity if it is no
            piece. That of a single character must be finite.
        longest: the most characters of a piece.
        from_end: sums from a word's end, and breaks a tie for the shortest first piece. Otherwise
            it does as SentencePiece: sums from the start, and takes the longest last piece.
    """
    text, lengths = tf.strings.reduce_join(words), tf.strings.length(words, unit="UTF8_CHAR")
    starts_character = tf.not_equal(tf.io.decode_raw(text, tf.uint8) // 64, 0b10)
    offsets = tf.cast(tf.where(tf.concat([starts_character, [True]], 0))[:, 0], tf.int32)
    if from_end:
        lengths, offsets = lengths[::-1], offsets[::-1]
    places = tf.ragged.range(lengths, row_splits_dtype=tf.int32)

    def pieces_ending_at(last: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        one, other = tf.gather(offsets, last + 1), tf.gather(offsets, last + 1 - sizes)
        return tf.strings.substr(text, tf.minimum(one, other), tf.abs(one - other))

    fits = tf.range(longest) <= places.values[:, None]  # [last character, size - 1]
    cells = tf.cast(tf.where(fits), tf.int32)
    scores = score(pieces_ending_at(cells[:, 0], cells[:, 1] + 1))
    impossible = tf.fill(tf.shape(fits), tf.constant(-math.inf, scores.dtype))
    scores = tf.tensor_scatter_nd_update(impossible, cells, scores)

    sizes = _best_sizes(scores, places, prefers_long=not from_end)
    last = _piece_ends(sizes, places)
    pieces = pieces_ending_at(last, tf.gather(sizes, last))
    owners, count = tf.gather(rows_of_values(places), last), tf.size(words)
    if from_end:
        pieces, owners = pieces[::-1], count - 1 - owners[::-1]
    owners, count = tf.cast(owners, tf.int64), tf.cast(count, tf.int64)
    return tf.RaggedTensor.from_value_rowids(pieces, owners, count, validate=False)


def _best_sizes(scores: tf.Tensor, places: tf.RaggedTensor, *, prefers_long: bool) -> tf.Tensor:
    """Return for each character the size of the last piece, in the best split that ends there."""
    longest = scores.shape[1]
    # With the longest words first, those that reach any place are the first so many.
    order = tf.argsort(places.row_lengths(), direction="DESCENDING")
    starts = tf.gather(places.row_starts(), order)
    counts = tf.math.bincount(places.values, minlength=1)

    def advance(place: tf.Tensor, recent: tf.Tensor, sizes: tf.TensorArray) -> tuple:
        count = counts[place]
        recent = recent[:count]  # The best sums up to each of the last places, the latest first.
        totals = tf.gather(scores, starts[:count] + place) + recent
        if prefers_long:
            size = longest - tf.argmax(totals[:, ::-1], 1, tf.int32)
        else:
            size = tf.argmax(totals, 1, tf.int32) + 1
        recent = tf.concat([tf.reduce_max(totals, 1, keepdims=True), recent[:, :-1]], 1)
        return place + 1, recent, sizes.write(place, size)

    steps = tf.size(counts)
    _, _, sizes = tf.while_loop(
        lambda place, *_: place < steps,
        advance,
        (
            tf.constant(0),
            tf.zeros([tf.size(starts), longest], scores.dtype),
            tf.TensorArray(tf.int32, steps, infer_shape=False, element_shape=[None]),
        ),
        shape_invariants=(tf.TensorShape([]), tf.TensorShape([None, longest]), None),
    )
    ranks = tf.gather(tf.math.invert_permutation(order), rows_of_values(places))
    firsts = tf.gather(tf.cumsum(counts, exclusive=True), places.values)
    return tf.gather(sizes.concat(), firsts + ranks)


def _piece_ends(sizes: tf.Tensor, places: tf.RaggedTensor) -> tf.Tensor:
    """Return the last character of each piece, by jumps back that double in reach each round."""
    characters = tf.range(tf.size(sizes))
    jumps = tf.where(sizes > places.values, characters, characters - sizes)
    is_end = tf.cast(tf.equal(tf.concat([places.values, [0]], 0)[1:], 0), tf.int32)

    def double(reach: tf.Tensor, is_end: tf.Tensor, jumps: tf.Tensor) -> tuple:
        is_end = tf.tensor_scatter_nd_max(is_end, jumps[:, None], is_end)
        return 2 * reach, is_end, tf.gather(jumps, jumps)

    farthest = tf.reduce_max(places.values)
    _, is_end, _ = tf.while_loop(
        lambda reach, *_: reach <= farthest, double, (tf.constant(1), is_end, jumps)
    )
    return characters[is_end > 0]
