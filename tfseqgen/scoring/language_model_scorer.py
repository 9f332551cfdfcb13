"""What a language model makes of texts: their probabilities, and their last states."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator
from tfseqgen.generation.plain_text_reader import plain_text_reader
from tfseqgen.networks.precision import turn_off_tf32
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.pretrained.text_encoder import by_row
from tfseqgen.scoring.text_rows import TextRows
from tfseqgen.storage import is_path
from tfseqgen.tokenizers.column import Column, CutWarning

_NOTABLE_UNKNOWNS = 0.05


class LanguageModelScorer:
    """Scores texts with a language model, and remembers each text's results.

    Attributes:
        log_probs: each text's log-probability and its number of tokens.
        last_states: the state after each text's last token.
    """

    def __init__(self, model: Any) -> None:
        turn_off_tf32()
        self.model = load_generator(model) if is_path(model) else model
        if not (isinstance(self.model, Generator) and self.model.preprocessor.reads_plain_texts):
            raise InputError(
                "the language_model must be a LanguageModel of plain texts or a pretrained "
                f"decoder-only model such as GPT-2, not this {type(self.model).__name__}"
            )
        self._reader = plain_text_reader(self.model)
        self._limit = self._reader.limit
        self.log_probs = self._cached(self._log_probs, ends_cut_texts=False)
        self.last_states = self._cached(self._reader.last_states, ends_cut_texts=True)

    def cautions(self, name: str, texts: Sequence[str]) -> Iterator[str]:
        rows = self.model.target_tokenizer.encode(texts)
        if cut := sum(len(ids) > self._limit for ids in rows):
            limit = f"the language model's {self._limit} tokens"
            yield f"{name}: {cut} of {len(rows)} were cut to {limit}"
        share = sum(ids.count(UNKNOWN_ID) for ids in rows) / max(sum(map(len, rows)), 1)
        if share > _NOTABLE_UNKNOWNS:
            yield f"The language model does not know {share:.0%} of the tokens of {name}"
        if self.model.target_tokenizer.lacks_words(texts, rows):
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
        log_probs, is_scored = self._reader.scored_log_probs(ids)
        weights = tf.cast(is_scored, tf.float64)
        scored = weights * tf.cast(log_probs, tf.float64)
        return tf.reduce_sum(tf.stack([scored, weights], axis=2), axis=1)
