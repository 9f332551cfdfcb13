"""What a sampler may write next: a checkpoint's generation settings, and the user's controls."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.phrases import BannedWords, StopStrings
from tfseqgen.samplers.sampler import IMPOSSIBLE


@dataclasses.dataclass(frozen=True)
class Written:
    """A batch of outputs so far.

    Attributes:
        history: [rows, length]: a pretrained decoder's prompt or start token, padded on the left,
            and then the tokens written.
        prefixes: the tokens that each row must begin with, and then padding.
        position: how many tokens each has.
    """

    history: tf.Tensor
    prefixes: tf.Tensor
    position: tf.Tensor

    @property
    def tokens(self) -> tf.Tensor:
        return self.history[:, tf.shape(self.history)[1] - self.position :]

    @property
    def free_tokens(self) -> tf.Tensor:
        """The tokens written, with padding in place of the prefix."""
        return tf.where(tf.range(self.position) < _lengths(self.prefixes), PADDING_ID, self.tokens)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """Rules that mask tokens. Only the repetition penalty changes the rest's probabilities.

    Attributes:
        min_length: counts the whole history.
        min_new_tokens: counts those after the prefix.
        other_ends: further tokens that end an output, for which the end token is written.
        ends_after: tokens that are written, and that the end token must follow.
        penalizes_logits: or else log-probabilities, as Transformers has it in beam search.
    """

    forced_first: int = PADDING_ID
    forces_end: bool = False
    min_length: int = 0
    min_new_tokens: int = 0
    no_repeat_ngram_size: int = 0
    repetition_penalty: float = 1.0
    penalizes_logits: bool = True
    banned: tuple[int, ...] = ()
    banned_first: tuple[int, ...] = ()
    other_ends: tuple[int, ...] = ()
    ends_after: tuple[int, ...] = ()
    banned_words: BannedWords | None = None
    stop: StopStrings | None = None

    def apply(
        self, log_probs: tf.Tensor, normalizers: tf.Tensor, written: Written, max_length: int
    ) -> tf.Tensor:
        """Apply the rules to the next token's log-probabilities: the logits less `normalizers`."""
        log_probs = self._with_one_end(log_probs)
        allowed = self._without_banned(self._penalized(log_probs, normalizers, written), written)
        forced = self._forced(written, max_length)
        is_stuck = tf.equal(forced, PADDING_ID) & (tf.reduce_max(allowed, axis=1) <= IMPOSSIBLE)
        chosen = _only_forced(log_probs, allowed, tf.where(is_stuck, END_ID, forced))
        if self.stop is None:
            return chosen
        # This end costs nothing, or a beam would shun the stop strings.
        only_end = np.where(np.arange(log_probs.shape[1]) == END_ID, 0, MASKED).astype(np.float32)
        return tf.where(self.stop.are_in(written.free_tokens)[:, None], only_end, chosen)

    def are_forced(self, ids: tf.Tensor) -> tf.Tensor:
        """Mark the tokens of outputs [rows, length] that `forced_first` or `ends_after` chose."""
        is_first = tf.equal(tf.range(tf.shape(ids)[1]), 0) & tf.equal(ids, self.forced_first)
        return is_first | tf.pad(self._are_ends(ids), [[0, 0], [1, 0]])[:, :-1]

    def _are_ends(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.equal(ids[..., None], tf.constant(self.ends_after, tf.int32)), 2)

    def _with_one_end(self, log_probs: tf.Tensor) -> tf.Tensor:
        if not self.other_ends:
            return log_probs
        ends = tf.gather(log_probs, [END_ID, *self.other_ends], axis=1)
        is_end = np.arange(log_probs.shape[1]) == END_ID
        return tf.where(is_end, tf.reduce_max(ends, axis=1, keepdims=True), log_probs)

    def _penalized(
        self, log_probs: tf.Tensor, normalizers: tf.Tensor, written: Written
    ) -> tf.Tensor:
        """Apply the repetition penalty (Keskar et al., 2019)."""
        if self.repetition_penalty == 1:
            return log_probs
        cells = _cells(written.history)
        before = tf.gather_nd(log_probs, cells)
        shifts = tf.gather(normalizers, cells[:, 0]) if self.penalizes_logits else 0.0
        logits, penalty = before + shifts, self.repetition_penalty
        after = tf.where(logits < 0, logits * penalty, logits / penalty) - shifts
        after = tf.where(before > IMPOSSIBLE, after, before)
        return tf.tensor_scatter_nd_update(log_probs, cells, after)

    def _without_banned(self, log_probs: tf.Tensor, written: Written) -> tf.Tensor:
        history, position = written.history, written.position
        rows = tf.shape(history)[0]
        banned = []  # Each [rows, any number], where padding bans nothing.
        always = [*self.banned, *self.other_ends]
        if self.banned_words is not None:
            always += self.banned_words.always
        if always:
            banned.append(tf.tile([always], [rows, 1]))
        if self.banned_first:
            first = tf.tile([list(self.banned_first)], [rows, 1])
            banned.append(tf.where(tf.equal(position, 0), first, PADDING_ID))
        if self.min_length or self.min_new_tokens:
            is_short = _lengths(history) < self.min_length
            is_short |= position - _lengths(written.prefixes) < self.min_new_tokens
            banned.append(tf.where(is_short, END_ID, PADDING_ID))
        if self.no_repeat_ngram_size:
            banned.append(_repeating_tokens(history, self.no_repeat_ngram_size))
        parts = [_cells(tokens) for tokens in banned]
        if self.banned_words is not None:
            parts.append(self.banned_words.cells(written.tokens))
        if not parts:
            return log_probs
        cells = tf.concat(parts, axis=0)
        return tf.tensor_scatter_nd_update(log_probs, cells, tf.fill(tf.shape(cells)[:1], MASKED))

    def _forced(self, written: Written, max_length: int) -> tf.Tensor:
        """Return the token that each row must write, or padding."""
        position = written.position
        is_first = tf.equal(_lengths(written.history)[:, 0], 1)
        forced = tf.where(is_first, self.forced_first, PADDING_ID)
        if self.forces_end:
            forced = tf.where(tf.equal(position + 1, max_length), END_ID, forced)
        if self.ends_after:
            has_ended = tf.reduce_any(self._are_ends(written.tokens[:, -1:]), axis=1)
            forced = tf.where(has_ended, END_ID, forced)
        of_prefix = tf.reduce_sum(written.prefixes[:, position : position + 1], axis=1)
        return tf.where(of_prefix > PADDING_ID, of_prefix, forced)


def _lengths(ids: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(ids, axis=1, keepdims=True, dtype=tf.int32)


def _cells(tokens: tf.Tensor) -> tf.Tensor:
    """Return the (row, token) of each of [rows, any number]."""
    rows = tf.broadcast_to(tf.range(tf.shape(tokens)[0])[:, None], tf.shape(tokens))
    return tf.reshape(tf.stack([rows, tokens], axis=2), [-1, 2])


def _repeating_tokens(history: tf.Tensor, size: int) -> tf.Tensor:
    """Return each earlier n-gram's last token if that would now repeat it, or else padding."""
    history = tf.pad(history, [[0, 0], [size - 1, 0]])
    count = tf.shape(history)[1] - size + 1
    tokens = history[:, size - 1 :]
    for offset in range(size - 1):
        latest = history[:, count + offset, None]
        tokens = tf.where(tf.equal(history[:, offset : offset + count], latest), tokens, PADDING_ID)
    return tokens


def _only_forced(log_probs: tf.Tensor, allowed: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    def force() -> tf.Tensor:
        is_forced = tf.equal(tf.range(log_probs.shape[1]), forced[:, None])
        alone = tf.where(is_forced, log_probs, MASKED)
        return tf.where(tf.equal(forced, PADDING_ID)[:, None], allowed, alone)

    chosen = tf.cond(tf.reduce_any(forced > PADDING_ID), force, lambda: allowed)
    return tf.ensure_shape(chosen, log_probs.shape)
