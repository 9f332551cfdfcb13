"""A pretrained generator's graph runs from ids to ids, since its tokenizer runs in Python."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.data.texts import as_texts
from tfseqgen.generation.generate_function import SETTINGS, GenerateFunction
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.pretrained.tokenizer import flatten


class IdsGenerateFunction(GenerateFunction):
    shortest_cost = 64  # Every row of a batch has a large cache.

    def make_graph(self) -> tf.types.experimental.PolymorphicFunction:
        values, rows = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
        return compiled(self._from_ids, values, rows, rows, tf.TensorSpec([], tf.int32), SETTINGS)

    def answer(
        self, texts: Sequence[str], keys: tf.Tensor, domain: int, settings: tf.Tensor
    ) -> tuple:
        rows, lengths = self.model.text_inputs.source_rows(texts)
        inputs = map(tf.constant, flatten(rows))
        ids, log_probs = self.runner(len(texts))(*inputs, keys, domain, settings)
        outputs = as_texts(self._decode(ids))
        n_best = self.sampler.n_best
        by_input = [outputs[start : start + n_best] for start in range(0, len(outputs), n_best)]
        return by_input, log_probs.numpy(), np.array(lengths)

    def read_one(self, text: str) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        rows, lengths = self.model.text_inputs.source_rows([text])
        ids = tf.ragged.constant(rows, tf.int32)
        return ids, self._prefixes(ids), tf.constant(lengths)

    def write(self, texts: tf.Tensor, prefixes: tf.RaggedTensor, ids: tf.Tensor) -> tf.Tensor:
        return self._decode(ids)

    def cut_at_stop(self, outputs: tf.Tensor) -> tf.Tensor:
        if self.stop is None:
            return outputs
        (prefix,) = self.model.target_tokenizer.decode_rows(np.array([self.prefix_ids], np.int32))
        return self.stop.cut(outputs, tf.fill(tf.shape(outputs), len(prefix.encode())))

    def _decode(self, ids: tf.Tensor) -> tf.Tensor:
        outputs = self.model.target_tokenizer.decode_rows(ids.numpy())
        return self.cut_at_stop(tf.constant(outputs, tf.string))

    def _prefixes(self, ids: tf.RaggedTensor) -> tf.RaggedTensor:
        """A blank line stays blank, unless it is a prompt: its output begins with the end token."""
        tokenizer = self.model.source_tokenizer
        lengths = tf.reduce_sum(tf.cast(ids != START_ID, tf.int32), axis=1)
        is_blank = lengths <= len(tokenizer.before) + len(tokenizer.after)
        is_blank &= bool(self.model.domains) or not self.model.backbone.is_decoder_only
        return tf.ragged.boolean_mask(tf.fill([ids.nrows(), 1], END_ID), is_blank[:, None])

    @without_gradients()
    def _from_ids(
        self,
        values: tf.Tensor,
        lengths: tf.Tensor,
        keys: tf.Tensor,
        domain: tf.Tensor,
        settings: tf.Tensor,
    ) -> tuple:
        ids = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        return self.search(ids, self._prefixes(ids), lengths, keys, domain, settings)
