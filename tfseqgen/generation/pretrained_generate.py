"""A pretrained generator's graph runs from ids to ids, since its tokenizer runs in Python."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine.export import export_functions
from tfseqgen.engine.paths import NOTE_FILE
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generate_function import GenerateFunction, row_keys
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.keys import mix_keys
from tfseqgen.pretrained.generation_rules import RuledSampler
from tfseqgen.pretrained.tokenizer import flatten
from tfseqgen.samplers import Sampler
from tfseqgen.text.ids import END_ID, PADDING_ID

IDS_NOTE = (
    "This SavedModel takes input_ids and attention_mask, and gives output_ids, length and "
    "log_prob: its tokenizer does not run in TensorFlow's ops. Tokenise and decode with the "
    "tokenizer's files in its folder."
)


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

    def export(self, path: storage.PathLike) -> None:
        model, n_best = self.model, self.sampler.n_best
        id_map, fixed_seed = model.backbone.id_map, getattr(self.sampler, "seed", None)

        def serve(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> dict[str, tf.Tensor]:
            ids = tf.ragged.boolean_mask(id_map.our_tensor(input_ids), attention_mask > 0)
            limit = model.max_source_length
            ids = ids[:, -limit:] if model.backbone.is_decoder_only else ids[:, :limit]
            seed = tf.random.uniform([], 0, 2**62, tf.int64) if fixed_seed is None else fixed_seed
            keys = row_keys(_hashes(ids), seed)
            outputs, log_probs = self.graph(ids.values, ids.row_lengths(), keys)
            outputs = tf.reshape(outputs, [-1, n_best, self.max_length])
            lengths = tf.math.count_nonzero(outputs > END_ID, axis=2, dtype=tf.int32)
            outputs = id_map.their_tensor(outputs)
            every = {"output_ids": outputs, "length": lengths, "log_prob": log_probs}
            answer = {name: values[:, 0] for name, values in every.items()}
            if n_best > 1:
                answer |= {f"n_best_{name}": values for name, values in every.items()}
            return answer

        padded = tf.TensorSpec([None, None], tf.int32)
        files = {**model.source_tokenizer.files, NOTE_FILE: f"{IDS_NOTE}\n".encode()}
        export_functions(model, [], {"serving_default": (serve, [padded, padded])}, path, files)

    @without_gradients()
    def _from_ids(self, values: tf.Tensor, lengths: tf.Tensor, keys: tf.Tensor) -> tuple:
        ids = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        return self.search(ids, ids[:, :0], lengths, keys, tf.constant(PADDING_ID))


def _hashes(ids: tf.RaggedTensor) -> tf.Tensor:
    places = tf.ragged.range(ids.row_lengths()).values
    mixed = mix_keys(tf.cast(ids.values, tf.int64), places) % 2**40
    return tf.math.unsorted_segment_sum(mixed, ids.value_rowids(), ids.nrows())
