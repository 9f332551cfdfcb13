import keras
import tensorflow as tf

from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.tokenizers import copying


@keras.saving.register_keras_serializable(package="tfseqgen")
class CopyingPreprocessor(Preprocessor):
    """Gives each unknown word of a source an id past the vocabulary, for a `CopyingHead`."""

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        return self.target_tokenizer.decode_tensor(ids, sources=sources)

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_source(self.source_tokenizer, texts)

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        return copying.encode_target(self.target_tokenizer, targets, sources)
