"""A constraint inside a search: it masks each step's tokens, and writes the text that it saw."""

import abc
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, UNKNOWN_ID
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.sampler import Step
from tfseqgen.tokenizers.token_texts import SourceTokens, TokenTexts

# A nest of tensors with a row for each output.
GuideState = dict[str, Any]
_LONGEST_COPY = 1024  # In bytes.


class Guide(abc.ABC):
    """Follows each output's text. A subclass has the engine, whose own state is `reading`.

    Args:
        tokens: the vocabulary's, as arrays.

    Attributes:
        irregularity: why no finite automaton runs it, in which case it calls Python.
        opens_with_forced_token: whether the model's first token is fixed, as a language's is.
    """

    irregularity: str | None = None
    opens_with_forced_token = False

    def __init__(self, tokens: TokenTexts) -> None:
        # A special token, such as the start token, leaves the text as it is.
        is_silent = _are_empty(tokens.texts) & ~tokens.has_space & ~tokens.glues_next
        with tf.init_scope(), tf.device("CPU:0"):
            self._tokens = TokenTexts(*map(tf.constant, tokens))
            self._flags = tf.constant(np.column_stack([*tokens[1:], is_silent]))

    def start(self, first: dict[str, Any], copies: SourceTokens | None) -> dict[str, Any]:
        """Return a model's first decoding state, with the guide's own added."""
        rows = tf.shape(first["prefixes"])[0]
        state = {"reading": self._start(rows), "is_glued": tf.ones([rows], tf.bool)}
        if copies is not None:
            state["copies"] = copies = _without_long(copies)
            state["after_copies"] = tf.broadcast_to(state["reading"][:, None], tf.shape(copies.ids))
        return {**first, "guide": state}

    def steering(self, step: Step) -> Step:
        """Return a model's step function, with every token masked that may not come next."""

        def steered(ids: tf.Tensor, position: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
            log_probs, after = step(ids, position, now)
            state = self._after(now["guide"], ids)
            is_forced = tf.reduce_any(now["prefixes"][:, position : position + 1] > PADDING_ID, 1)
            is_forced |= tf.equal(position, 0) & self.opens_with_forced_token
            columns = log_probs.shape[1]
            allowed = self._allowed(state["reading"], state["is_glued"], is_forced, columns)
            if "copies" in state:
                allowed, state = self._with_copies(allowed, state, is_forced)
            masked = tf.ensure_shape(tf.where(allowed, log_probs, MASKED), log_probs.shape)
            return masked, {**after, "guide": state}

        return steered

    def write(self, ids: tf.Tensor, copies: SourceTokens | None) -> tf.Tensor:
        """Return the texts of outputs [rows, length]. A tokenizer might tidy them out of shape."""
        ids = tf.where(tf.cumsum(tf.cast(ids == END_ID, tf.int32), axis=1) > 0, PADDING_ID, ids)
        ids = ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)) + 1]
        known = self._known(ids)
        tokens = TokenTexts(*(tf.gather(part, known) for part in self._tokens))
        if copies is not None:
            is_copy, places = _among(ids, copies)
            tokens = TokenTexts._make(
                tf.where(is_copy, tf.gather(own, places, batch_dims=1), usual)
                for own, usual in zip(copies.tokens, tokens, strict=True)
            )
        is_heard = tf.cast(~tf.gather(self._flags[:, 2], known), tf.int32)
        is_first = tf.equal(tf.cumsum(is_heard, axis=1, exclusive=True), 0)
        texts = _spaced(tokens, is_first | tf.roll(tokens.glues_next, 1, axis=1))
        return tf.strings.unicode_transcode(tf.strings.reduce_join(texts, 1), "UTF-8", "UTF-8")

    @abc.abstractmethod
    def accepts(self, texts: tf.Tensor) -> tf.Tensor:
        """Return whether each of the texts [rows] is whole and valid."""

    @abc.abstractmethod
    def can_begin(self, text: tf.Tensor) -> bool:
        """Return whether a valid text can begin with this one, a scalar."""

    @abc.abstractmethod
    def _start(self, rows: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def _next(self, reading: tf.Tensor, ids: tf.Tensor, after_space: tf.Tensor) -> tf.Tensor:
        """Return the reading after one token of the vocabulary, and any space before it."""

    @abc.abstractmethod
    def _allowed(
        self, reading: tf.Tensor, is_glued: tf.Tensor, is_forced: tf.Tensor, columns: int
    ) -> tf.Tensor:
        """Return a mask [rows, columns] of tokens. At a dead end, it allows the end token."""

    @abc.abstractmethod
    def _fit(self, reading: tf.Tensor, texts: tf.Tensor, glues_next: tf.Tensor) -> tuple:
        """Return whether each of the texts [rows, count] may come next, and what it leads to."""

    def _after(self, state: GuideState, ids: tf.Tensor) -> GuideState:
        known, is_glued = self._known(ids), state["is_glued"]
        has_space, glues_next, is_silent = tf.unstack(tf.gather(self._flags, known), 3, axis=1)
        reading = self._next(state["reading"], known, has_space & ~is_glued)
        if "copies" in state:
            is_copy, places = _among(ids[:, None], state["copies"])
            own = (state["after_copies"], state["copies"].tokens.glues_next)
            reading, glues_next = (
                tf.where(is_copy[:, 0], tf.gather(of_copies, places[:, 0], batch_dims=1), usual)
                for of_copies, usual in zip(own, (reading, glues_next), strict=True)
            )
        return {
            **state,
            "reading": tf.where(is_silent, state["reading"], reading),
            "is_glued": tf.where(is_silent, is_glued, glues_next),
        }

    def _with_copies(
        self, allowed: tf.Tensor, state: GuideState, is_forced: tf.Tensor
    ) -> tuple[tf.Tensor, GuideState]:
        ids, tokens = state["copies"]
        texts = _spaced(tokens, state["is_glued"][:, None])
        fits, readings = self._fit(state["reading"], texts, tokens.glues_next)
        places = tf.cast(tf.where((ids > UNKNOWN_ID) & ~is_forced[:, None]), tf.int32)
        cells = tf.stack([places[:, 0], tf.gather_nd(ids, places)], axis=1)
        fits = tf.gather_nd(fits & (tokens.texts != ""), places)
        return tf.tensor_scatter_nd_update(allowed, cells, fits), {
            **state,
            "after_copies": readings,
        }

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.where(ids < len(self._tokens.texts), ids, UNKNOWN_ID)


def usable_tokens(tokens: TokenTexts, barred: Any) -> np.ndarray:
    """Mark the tokens that a constraint can allow: those that bear on the text."""
    is_usable = np.array([bool(text) and b"\0" not in text for text in tokens.texts])
    is_usable |= _are_empty(tokens.texts) & (tokens.has_space | tokens.glues_next)
    is_usable[[*range(UNKNOWN_ID + 1), *barred]] = False
    return is_usable


def _are_empty(texts: np.ndarray) -> np.ndarray:
    return np.array([not text for text in texts])


def _among(ids: tf.Tensor, copies: SourceTokens) -> tuple[tf.Tensor, tf.Tensor]:
    """Return whether each of the ids [rows, length] is one of its row's copies, and which."""
    is_same = (ids[:, :, None] == copies.ids[:, None]) & (copies.ids[:, None] > PADDING_ID)
    return tf.reduce_any(is_same, 2), tf.argmax(tf.cast(is_same, tf.int32), 2)


def _spaced(tokens: TokenTexts, is_glued: tf.Tensor) -> tf.Tensor:
    return tf.where(tokens.has_space & ~is_glued, " " + tokens.texts, tokens.texts)


def _without_long(copies: SourceTokens) -> SourceTokens:
    """An engine reads every copy in every step, each as if it were as long as the longest."""
    texts = copies.tokens.texts
    short = tf.where(tf.strings.length(texts) <= _LONGEST_COPY, texts, "")
    return copies._replace(tokens=copies.tokens._replace(texts=short))
