"""What a language model makes of texts: their probabilities, and their last states."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.generation.loading import load_generator
from tfseqgen.generation.pretrained_generator import PretrainedGenerator
from tfseqgen.networks.precision import turn_off_tf32
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.pretrained.text_encoder import by_row
from tfseqgen.scoring.spelling import lacks_words
from tfseqgen.scoring.text_rows import TextRows
from tfseqgen.tokenizers.column import Column, CutWarning

_LONGEST_IF_PRETRAINED = 1024
_NOTABLE_UNKNOWNS = 0.05


class LanguageModelScorer:
    """A pretrained model ends documents and not lines, so its end token is not scored.

    Attributes:
        log_probs: each text's log-probability and its number of tokens.
        last_states: the state after each text's last token.
    """

    def __init__(self, model: Any) -> None:
        turn_off_tf32()
        self.model = load_generator(model) if isinstance(model, str | os.PathLike) else model
        self._is_pretrained = isinstance(self.model, PretrainedGenerator)
        if self._is_pretrained and self.model.backbone.is_decoder_only and not self.model.domains:
            positions = self.model.backbone.architecture.max_positions
            self._limit = min(positions, _LONGEST_IF_PRETRAINED)
        elif isinstance(self.model, LanguageModel) and not self.model.is_conditional:
            self._limit = self.model.max_length
        else:
            raise InputError(
                "the language_model must be a LanguageModel of plain texts or a pretrained "
                f"decoder-only model such as GPT-2, not this {type(self.model).__name__}"
            )
        self.log_probs = self._cached(self._log_probs, ends_cut_texts=False)
        self.last_states = self._cached(self._last_states, ends_cut_texts=True)

    def cautions(self, name: str, texts: Sequence[str]) -> Iterator[str]:
        rows = self.model.target_tokenizer.encode(texts)
        if cut := sum(len(ids) > self._limit for ids in rows):
            limit = f"the language model's {self._limit} tokens"
            yield f"{name}: {cut} of {len(rows)} were cut to {limit}"
        share = sum(ids.count(UNKNOWN_ID) for ids in rows) / max(sum(map(len, rows)), 1)
        if share > _NOTABLE_UNKNOWNS:
            yield f"The language model does not know {share:.0%} of the tokens of {name}"
        tokenizer: Any = self.model.target_tokenizer
        if self._is_pretrained and lacks_words(tokenizer, texts, rows):
            yield (
                f"{name}: the language model lacks most of their words, so its scores mean little, "
                "and the perplexity is too low"
            )

    def _cached(self, function: Callable, *, ends_cut_texts: bool) -> TextRows:
        graph = AnyShape(lambda batch: [function(batch["text_ids"])])
        encode = Column.encode_ended if ends_cut_texts else Column.encode

        def rows(texts: list[str]) -> list[np.ndarray]:
            with warnings.catch_warnings(action="ignore", category=CutWarning):  # See `cautions`.
                column = encode("text", texts, self.model.target_tokenizer, self._limit)
            return [row for (row,) in by_row(graph, column)]

        return TextRows(rows)

    def _log_probs(self, ids: tf.Tensor) -> tf.Tensor:
        is_scored = tf.not_equal(ids, PADDING_ID)
        condition = Condition(tf.shape(ids)[0])
        if self._is_pretrained:
            is_scored &= tf.not_equal(ids, END_ID)
            condition = Condition.of(tf.fill([tf.shape(ids)[0], 1], START_ID))
        weights = tf.cast(is_scored, tf.float64)
        log_probs = tf.cast(self.model.token_log_probs(condition, ids), tf.float64)
        return tf.reduce_sum(tf.stack([weights * log_probs, weights], axis=2), axis=1)

    def _last_states(self, ids: tf.Tensor) -> tf.Tensor:
        """The state that would predict the end token."""
        last = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32) - 1
        if not self._is_pretrained:
            states = self.model.hidden_states(Condition(tf.shape(ids)[0]), ids)
            return tf.gather(states, last, batch_dims=1)
        # As in mauve-text, a start token is read only if the tokenizer puts one. A blank needs it.
        tokenizer: Any = self.model.target_tokenizer
        has_start = tf.equal(last, 0) | bool(tokenizer.before)
        mask = tf.concat([has_start[:, None], tf.not_equal(ids[:, 1:], PADDING_ID)], axis=1)
        inputs = tf.pad(ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        backbone = self.model.backbone
        return tf.gather(backbone.decode({}, backbone.embed(inputs), mask), last, batch_dims=1)
