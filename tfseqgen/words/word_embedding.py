from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.networks.precision import full_precision
from tfseqgen.storage import check_version
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.words import split_words
from tfseqgen.words.gaussian_embedding import GaussianEmbedding
from tfseqgen.words.spelling import SpelledPriors

FORMAT_VERSION = 2  # Version 1 has no `word_order` and no `ngrams`.


@keras.saving.register_keras_serializable(package="tfseqgen")
class WordEmbedding(keras.layers.Layer):
    """Maps strings [batch] to a vector for each of their words, [batch, longest, latent_dim].

    Padding is zero, and masked. `BayesianSkipGram.embedding_layer` gives a trained one, and
    explains the arguments.
    """

    @full_precision
    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        latent_dim: int,
        width: int,
        window_radius: int,
        variance: str,
        tied: bool = False,
        word_order: bool = False,
        stop_words: Texts = (),
        ngrams: int = 0,
        in_context: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # XLA has no strings.
        self.tokenizer = tokenizer
        self.in_context = in_context
        self.latent_dim = latent_dim
        self.width = width
        self.window_radius = window_radius
        self.variance = variance
        self.tied = tied
        self.word_order = word_order
        self.stop_words = tuple(as_texts(stop_words, "stop_words"))
        self._read_as = tf.constant(tokenizer.ids_without(self.stop_words))
        size = tokenizer.vocabulary_size
        self.words = GaussianEmbedding(
            size, latent_dim, width, window_radius, variance, tied=tied, word_order=word_order
        )
        self.words.trainable = self.trainable and in_context
        self.words.priors.locs.trainable = self.trainable
        self.words.to_change.to_scale.trainable = False  # No location depends on it.
        self.ngrams = ngrams
        self.spelling: Any = SpelledPriors(ngrams, size, latent_dim) if ngrams else None
        self.built = True

    def call(self, texts: tf.Tensor) -> tf.Tensor:
        words = split_words(tf.reshape(texts, [-1]))
        ids = self._ids(words)
        prior, posterior = self.words(ids, ids > PADDING_ID)
        chosen = posterior if self.in_context else prior
        if self.spelling is not None:
            padded = words.to_tensor(shape=tf.shape(ids, tf.int64))
            chosen = self.spelling.moved(self.tokenizer, padded, ids, prior, chosen)
        loc, _ = chosen
        return tf.where((ids > PADDING_ID)[..., None], loc, tf.zeros_like(loc))

    def compute_mask(self, texts: Any, previous_mask: Any = None) -> Any:
        if isinstance(texts, keras.KerasTensor):
            return keras.KerasTensor((texts.shape[0], None), "bool")
        return self._ids(split_words(tf.reshape(texts, [-1]))) > PADDING_ID

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], None, self.latent_dim

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "latent_dim": self.latent_dim,
            "width": self.width,
            "window_radius": self.window_radius,
            "variance": self.variance,
            "tied": self.tied,
            "ngrams": self.ngrams,
            "word_order": self.word_order,
            "in_context": self.in_context,
            "format_version": FORMAT_VERSION,
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            "stop_words": list(self.stop_words),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        check_version("this WordEmbedding", config.pop("format_version"), FORMAT_VERSION)
        return cls(keras.saving.deserialize_keras_object(config.pop("tokenizer")), **config)

    def _ids(self, words: tf.RaggedTensor) -> tf.Tensor:
        ids = words.with_values(tf.gather(self._read_as, self.tokenizer.encode_words(words.values)))
        # A recurrent layer cannot take a batch of no length.
        return ids.to_tensor(shape=[-1, tf.maximum(ids.bounding_shape(1), 1)])
