"""A guide whose automaton runs in TensorFlow's ops, so that a SavedModel can hold it."""

import numpy as np
import tensorflow as tf

from tfseqgen.constraints.automaton import DEAD, START, Automaton
from tfseqgen.constraints.guide import Guide
from tfseqgen.constraints.token_masks import TokenMasks, TokenMoves
from tfseqgen.tokenizers.token_texts import TokenTexts

_BITS = 16  # Of a mask, which one lookup unpacks.
_BYTES_AT_ONCE = 8  # A turn of a loop costs more than its ops do.


class AutomatonGuide(Guide):
    """Its `reading` is the automaton's state."""

    def __init__(self, tokens: TokenTexts, automaton: Automaton, masks: TokenMasks) -> None:
        super().__init__(tokens)
        # One more mask allows everything.
        bits = np.pad(masks.bits, [(0, 0), (0, masks.bits.shape[1] % 2)])
        bits = np.pad(bits, [(0, 1), (0, 0)], constant_values=255)
        unpacked = np.unpackbits(np.arange(2**_BITS, dtype="<u2").view(np.uint8))
        with tf.init_scope():
            self._words = tf.constant(bits.view("<u2"))
            self._unpacked = tf.constant(unpacked.reshape(-1, _BITS).astype(bool))
            self._mask_of, self._is_live = tf.constant(masks.mask_of), tf.constant(masks.is_live)
            self._moves = TokenMoves(*map(tf.constant, masks.moves))
            self._after_space = tf.constant(automaton.next_states[:, ord(" ")])
            self._accepts = tf.constant(automaton.accepts)
            # Times 256, so that a state plus a byte is the place of the next state.
            self._by_byte = tf.constant(256 * automaton.next_states.ravel())

    def accepts(self, texts: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._accepts, self._read(self._start(tf.size(texts)), texts))

    def can_begin(self, text: tf.Tensor) -> bool:
        return int(self._read(tf.constant([START]), text[None])[0]) != DEAD

    def _start(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.fill([rows], START)

    def _next(self, reading: tf.Tensor, ids: tf.Tensor, after_space: tf.Tensor) -> tf.Tensor:
        kinds, keys, states = self._moves
        reading = tf.where(after_space, tf.gather(self._after_space, reading), reading)
        wanted = tf.cast(reading, tf.int64) * len(kinds) + tf.gather(kinds, ids)
        places = tf.searchsorted(keys, wanted)
        return tf.where(tf.equal(tf.gather(keys, places), wanted), tf.gather(states, places), DEAD)

    def _read(self, reading: tf.Tensor, texts: tf.Tensor) -> tf.Tensor:
        parts = -(-tf.maximum(tf.reduce_max(tf.strings.length(texts)), 1) // _BYTES_AT_ONCE)
        data = tf.io.decode_raw(texts, tf.uint8, fixed_length=parts * _BYTES_AT_ONCE)
        data = tf.transpose(tf.cast(tf.reshape(data, [-1, parts * _BYTES_AT_ONCE]), tf.int32))
        by_part = tf.reshape(data, [parts, _BYTES_AT_ONCE, tf.size(texts)])

        def read_part(part: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            for column in tf.unstack(tf.gather(by_part, part), _BYTES_AT_ONCE):
                states = tf.gather(self._by_byte, states + column)
            return part + 1, states

        _, states = tf.while_loop(
            lambda part, _: part < parts,
            read_part,
            (0, 256 * reading),
            shape_invariants=(tf.TensorShape([]), tf.TensorShape([None])),
        )
        return states // 256

    def _allowed(
        self, reading: tf.Tensor, is_glued: tf.Tensor, is_forced: tf.Tensor, columns: int
    ) -> tf.Tensor:
        masks = tf.gather(self._mask_of, 2 * reading + tf.cast(is_glued, tf.int32))
        words = tf.gather(self._words, tf.where(is_forced, self._words.shape[0] - 1, masks))
        spare = columns // _BITS - self._words.shape[1]
        words = tf.pad(tf.cast(words, tf.int32), [[0, 0], [0, spare]])
        return tf.reshape(tf.gather(self._unpacked, words), [-1, columns])

    def _fit(self, reading: tf.Tensor, texts: tf.Tensor, glues_next: tf.Tensor) -> tuple:
        states = self._read(tf.repeat(reading, tf.shape(texts)[1]), tf.reshape(texts, [-1]))
        states = tf.reshape(states, tf.shape(texts))
        return tf.gather(self._is_live, 2 * states + tf.cast(glues_next, tf.int32)), states
