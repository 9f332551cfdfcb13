"""How a pretrained generator is told which domain to write: in words, beside its input."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer


class DomainLabels:
    """The ids that go around an input to name the domain to write.

    An encoder reads "NAME:" and then the text. A decoder-only model reads the text and then "NAME:"
    on a new line, which also shows it where its own text begins.
    """

    def __init__(
        self, domains: Sequence[str], tokenizer: PretrainedTokenizer, *, is_decoder_only: bool
    ) -> None:
        before, after = list(tokenizer.before), list(tokenizer.after)
        self._dropped = [PADDING_ID, START_ID, END_ID, *before, *after]
        pattern = "\n{}:" if is_decoder_only else "{}:"
        labels = tokenizer.encode([pattern.format(name) for name in domains]) if domains else []
        self.ids = [number for label in labels for number in label]
        self.longest = max(map(len, labels), default=0)
        self._openings = [before if is_decoder_only else [*before, *label] for label in labels]
        self._closings = [list(label) if is_decoder_only else after for label in labels]

    def added_to(self, condition: Condition) -> Condition:
        """Label the condition, whose ids are a source's or, in back-translation, an output's."""
        if not self._openings:
            return condition
        ids = tf.convert_to_tensor(condition.ids)
        is_text = tf.reduce_all(tf.not_equal(ids[..., None], self._dropped), axis=2)
        opening, closing = (
            tf.gather(tf.ragged.constant(rows, tf.int32, ragged_rank=1), condition.domains)
            for rows in (self._openings, self._closings)
        )
        labelled = tf.concat([opening, tf.ragged.boolean_mask(ids, is_text), closing], axis=1)
        return dataclasses.replace(condition, ids=labelled.to_tensor())
