import keras
import tensorflow as tf

from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.tokenizers import copying
from tfseqgen.tokenizers.token_texts import SourceTokens


@keras.saving.register_keras_serializable(package="tfseqgen")
class CopyingPreprocessor(Preprocessor):
    """Gives each unknown word of a source an id past the vocabulary, for a `CopyingHead`."""

    has_source_tokens = True

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        return self.target_tokenizer.decode_tensor(ids, sources=sources)

    def source_tokens(self, texts: tf.Tensor) -> SourceTokens:
        def padded(values: tf.RaggedTensor) -> tf.Tensor:
            longest = tf.maximum(values[:, : self.max_length].bounding_shape(1), 1)
            return values.to_tensor(shape=[values.nrows(), longest])

        tokens = padded(self.source_tokenizer.source_tokens(texts))
        return SourceTokens(padded(self._source_ids(texts)), self.target_tokenizer.texts_of(tokens))

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_source(self.source_tokenizer, texts)

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_target(self.target_tokenizer, targets, sources)
