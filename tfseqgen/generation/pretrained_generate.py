"""A pretrained generator's graph runs from ids to ids, since its tokenizer runs in Python."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generate_function import GenerateFunction
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.pretrained.generation_rules import RuledSampler
from tfseqgen.pretrained.tokenizer import flatten
from tfseqgen.samplers import Sampler
from tfseqgen.text.ids import PADDING_ID


class IdsGenerateFunction(GenerateFunction):
    shortest_cost = 64  # Every row of a batch has a large cache.

    def make_graph(self) -> tf.types.experimental.PolymorphicFunction:
        rows = tf.TensorSpec([None], tf.int64)
        return compiled(self._from_ids, tf.TensorSpec([None], tf.int32), rows, rows)

    def answer(self, texts: Sequence[str], keys: tf.Tensor, domain: int) -> tuple:
        rows, lengths = self.model.text_inputs.source_rows(texts)
        ids, log_probs = self.graph(*flatten(rows), keys)
        outputs = self.model.target_tokenizer.decode_rows(ids.numpy())
        n_best = self.sampler.n_best
        by_input = [outputs[start : start + n_best] for start in range(0, len(outputs), n_best)]
        return by_input, log_probs.numpy(), np.array(lengths)

    def sampler_for(self, condition: Condition) -> Sampler:
        """Under the checkpoint's generation settings."""
        assert condition.ids is not None
        model, ids = self.model, condition.ids
        lengths = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)
        if model.backbone.is_decoder_only:
            # Reversed within each row and then as a whole, which moves the padding to the left.
            prompts = tf.reverse(tf.reverse_sequence(ids, lengths, 1), [1])
            is_blank = tf.zeros_like(lengths, tf.bool)
        else:
            id_map, tokenizer = model.backbone.id_map, model.source_tokenizer
            prompts = tf.fill([condition.count, 1], int(id_map.ours(id_map.start)))
            is_blank = lengths <= len(tokenizer.before) + len(tokenizer.after)
        return RuledSampler(self.sampler, model.generation_rules, prompts, is_blank)

    @without_gradients()
    def _from_ids(self, values: tf.Tensor, lengths: tf.Tensor, keys: tf.Tensor) -> tuple:
        ids = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        return self.search(ids, ids[:, :0], lengths, keys, tf.constant(PADDING_ID))
