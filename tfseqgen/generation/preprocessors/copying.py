import keras
import tensorflow as tf

from tfseqgen.data.ids import END_ID
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.tokenizers import copying
from tfseqgen.tokenizers.token_texts import SourceTokens


@keras.saving.register_keras_serializable(package="tfseqgen")
class CopyingPreprocessor(Preprocessor):
    """Gives each unknown word of a source an id past the vocabulary, for a `CopyingHead`."""

    has_source_tokens = True

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        return self.target_tokenizer.decode_tensor(ids, sources=sources)

    def source_tokens(self, texts: tf.Tensor, ids: tf.RaggedTensor) -> SourceTokens:
        """Those are the unknown words, and the words that are read in another case."""
        tokenizer, ids = self.source_tokenizer, tf.ragged.boolean_mask(ids, ids != END_ID)
        tokens = tokenizer.source_tokens(texts)[:, : self.max_length]
        is_own = ids.with_values(tf.not_equal(tokenizer.table.lookup(tokens.values), ids.values))

        def own(values: tf.RaggedTensor) -> tf.Tensor:
            kept = tf.ragged.boolean_mask(values, is_own)
            return kept.to_tensor(shape=[kept.nrows(), tf.maximum(kept.bounding_shape(1), 1)])

        return SourceTokens(own(ids), tokenizer.texts_of(own(tokens)))

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_source(self.source_tokenizer, texts)

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_target(self.target_tokenizer, targets, sources)
