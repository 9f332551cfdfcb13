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
        with tf.init_scope(), tf.device("CPU:0"):
            self._tokens = TokenTexts(*map(tf.constant, tokens))

    def start(self, first: dict[str, Any], copies: SourceTokens | None) -> dict[str, Any]:
        """Return a model's first decoding state, with the guide's own added."""
        rows = tf.shape(first["prefixes"])[0]
        state = {"reading": self._start(rows), "is_glued": tf.ones([rows], tf.bool)}
        if copies is not None:
            state["copies"] = _without_long(copies)
        return {**first, "guide": state}

    def steering(self, step: Step) -> Step:
        """Return a model's step function, with every token masked that may not come next."""

        def steered(ids: tf.Tensor, position: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
            log_probs, after = step(ids, position, now)
            state = self._after(now["guide"], ids)
            is_forced = tf.reduce_any(now["prefixes"][:, position : position + 1] > PADDING_ID, 1)
            is_forced |= tf.equal(position, 0) & self.opens_with_forced_token
            return self._masked(log_probs, state, is_forced), {**after, "guide": state}

        return steered

    def write(self, ids: tf.Tensor, copies: SourceTokens | None) -> tf.Tensor:
        """Return the texts of outputs [rows, length]. A tokenizer might tidy them out of shape."""
        ids = tf.where(tf.cumsum(tf.cast(ids == END_ID, tf.int32), axis=1) > 0, PADDING_ID, ids)
        ids = ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)) + 1]
        texts, _ = self._spelled(ids, tf.ones(tf.shape(ids)[:1], tf.bool), copies)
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
    def _read(self, reading: tf.Tensor, texts: tf.Tensor) -> tf.Tensor: ...

    @abc.abstractmethod
    def _allowed(
        self, reading: tf.Tensor, is_glued: tf.Tensor, is_forced: tf.Tensor, columns: int
    ) -> tf.Tensor:
        """Return a mask [rows, columns] of tokens. At a dead end, it allows the end token."""

    @abc.abstractmethod
    def _fit(self, reading: tf.Tensor, texts: tf.Tensor, glues_next: tf.Tensor) -> tf.Tensor:
        """Return whether each of the texts [rows, count] may come next in its row."""

    def _after(self, state: GuideState, ids: tf.Tensor) -> GuideState:
        texts, is_glued = self._spelled(ids[:, None], state["is_glued"], state.get("copies"))
        reading = self._read(state["reading"], texts[:, 0])
        return {**state, "reading": reading, "is_glued": is_glued[:, 0]}

    def _masked(self, log_probs: tf.Tensor, state: GuideState, is_forced: tf.Tensor) -> tf.Tensor:
        allowed = self._allowed(state["reading"], state["is_glued"], is_forced, log_probs.shape[1])
        masked = tf.where(allowed, log_probs, MASKED)
        if "copies" in state:
            ids, tokens = state["copies"]
            texts = _spaced(tokens, state["is_glued"][:, None])
            fits = self._fit(state["reading"], texts, tokens.glues_next) & (tokens.texts != "")
            places = tf.cast(tf.where((ids > UNKNOWN_ID) & ~is_forced[:, None]), tf.int32)
            cells = tf.stack([places[:, 0], tf.gather_nd(ids, places)], axis=1)
            values = tf.where(tf.gather_nd(fits, places), tf.gather_nd(log_probs, cells), MASKED)
            masked = tf.tensor_scatter_nd_update(masked, cells, values)
        return tf.ensure_shape(masked, log_probs.shape)

    def _spelled(
        self, ids: tf.Tensor, is_glued: tf.Tensor, copies: SourceTokens | None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return what ids [rows, length] add to their texts, and whether each glues the next."""
        known = tf.where(ids < tf.size(self._tokens.texts), ids, UNKNOWN_ID)
        tokens = TokenTexts(*(tf.gather(part, known) for part in self._tokens))
        if copies is not None:
            is_same = (ids[:, :, None] == copies.ids[:, None]) & (copies.ids[:, None] > PADDING_ID)
            is_copy, places = tf.reduce_any(is_same, 2), tf.argmax(tf.cast(is_same, tf.int32), 2)
            tokens = TokenTexts._make(
                tf.where(is_copy, tf.gather(own, places, batch_dims=1), usual)
                for own, usual in zip(copies.tokens, tokens, strict=True)
            )
        # A special token, such as the start token, leaves the text as it is.
        is_silent = tf.equal(tokens.texts, "") & ~tokens.has_space & ~tokens.glues_next
        is_opening = tf.equal(tf.cumsum(tf.cast(~is_silent, tf.int32), axis=1), 0)
        glues_next = tf.where(is_opening, is_glued[:, None], tokens.glues_next)
        before = tf.concat([is_glued[:, None], glues_next[:, :-1]], axis=1)
        return _spaced(tokens, before), glues_next


def usable_tokens(tokens: TokenTexts, barred: Any) -> np.ndarray:
    """Mark the tokens that a constraint can allow: those that bear on the text."""
    is_usable = np.array([bool(text) and b"\0" not in text for text in tokens.texts])
    is_usable |= np.array([not text for text in tokens.texts]) & (
        tokens.has_space | tokens.glues_next
    )
    is_usable[[*range(UNKNOWN_ID + 1), *barred]] = False
    return is_usable


def _spaced(tokens: TokenTexts, is_glued: tf.Tensor) -> tf.Tensor:
    return tf.where(tokens.has_space & ~is_glued, " " + tokens.texts, tokens.texts)


def _without_long(copies: SourceTokens) -> SourceTokens:
    """An engine reads every copy in every step, each as if it were as long as the longest."""
    texts = copies.tokens.texts
    short = tf.where(tf.strings.length(texts) <= _LONGEST_COPY, texts, "")
    return copies._replace(tokens=copies.tokens._replace(texts=short))
