"""What a language model makes of texts that have no source: probabilities and hidden states."""

import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator

_LONGEST_DOCUMENT = 1024


class LineReader:
    """Reads padded ids with a model that has learned lines, each with its end token.

    Attributes:
        limit: the most tokens of a text.
    """

    def __init__(self, model: Generator) -> None:
        self.model = model
        self.limit = model.max_length

    def scored_log_probs(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the log-probability of each token, and whether it counts in its text's."""
        log_probs = self.model.token_log_probs(Condition(tf.shape(ids)[0]), ids)
        return log_probs, tf.not_equal(ids, PADDING_ID)

    def last_states(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the hidden state that would predict each text's end token."""
        last = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32) - 1
        return tf.gather(self._states(ids), last, batch_dims=1)

    def _states(self, ids: tf.Tensor) -> tf.Tensor:
        return self.model.hidden_states(Condition(tf.shape(ids)[0]), ids)


class DocumentReader(LineReader):
    """Reads with a checkpoint. It ends documents and not lines, so its end token is not scored."""

    def __init__(self, model: Generator) -> None:
        super().__init__(model)
        self.limit = min(model.backbone.architecture.max_positions, _LONGEST_DOCUMENT)

    def scored_log_probs(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        condition = Condition.of(tf.fill([tf.shape(ids)[0], 1], START_ID))
        is_scored = tf.not_equal(ids, PADDING_ID) & tf.not_equal(ids, END_ID)
        return self.model.token_log_probs(condition, ids), is_scored

    def _states(self, ids: tf.Tensor) -> tf.Tensor:
        # As in mauve-text, a start token is read only if the tokenizer puts one. A blank needs it.
        is_blank = tf.math.count_nonzero(ids, axis=1) == 1
        has_start = is_blank | bool(getattr(self.model.target_tokenizer, "before", None))
        mask = tf.concat([has_start[:, None], tf.not_equal(ids[:, 1:], PADDING_ID)], axis=1)
        inputs = tf.pad(ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        backbone = self.model.backbone
        return backbone.decode({}, backbone.embed(inputs), mask)


def plain_text_reader(model: Generator) -> LineReader:
    """Return the reader for a model whose preprocessor `reads_plain_texts`."""
    return DocumentReader(model) if model.is_conditional else LineReader(model)
