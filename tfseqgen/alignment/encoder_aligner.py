import time
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.alignment.links import linked_words
from tfseqgen.alignment.options import ENCODER_THRESHOLD
from tfseqgen.alignment.word_aligner import WordAligner
from tfseqgen.alignment.word_states import SHARPNESS, WordStates, learn_projection, word_vectors
from tfseqgen.data.examples import Pairs
from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import Texts
from tfseqgen.engine.text_model import add_counter
from tfseqgen.errors import InputError
from tfseqgen.ops.vectors import unit_length
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.loading import load_encoder
from tfseqgen.pretrained.text_encoder import checked_layer
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.tokenizer import Tokenizer

_DEPTH_SHARE = 2 / 3
_PAIRS_TO_LEARN_FROM = 500
_PAIRS_AT_ONCE = 50
# In cosines. A link gains from those beside it, but for the diagonal's, which the jumps know of.
_NEIGHBOUR_WEIGHTS = 0.03 * np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]], np.float32)


@keras.saving.register_keras_serializable(package="tfseqgen")
class EncoderAligner(WordAligner):
    """A `WordAligner` that also weighs how alike a multilingual encoder finds two words.

    The encoder is not trained. It is saved with the aligner. `for_corpus` makes one.

    A linear map, learned from 500 of the pairs, shrinks the directions in which words differ from
    their translations. The weight of the hidden Markov posterior grows with the corpus. A sentence
    past the encoder's positions is read in windows that overlap.

    Args:
        layer: the encoder's layer to read; by default two thirds of the way up.
        settings: those of a `WordAligner`.
    """

    format_version = 2
    default_threshold = ENCODER_THRESHOLD
    evidence_count = 1

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        *,
        backbone: EncoderBackbone,
        encoder_tokenizer: PretrainedTokenizer,
        layer: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, **settings)
        usual = round(_DEPTH_SHARE * backbone.architecture.encoder_depth)
        self.layer = checked_layer(backbone, usual if layer is None else layer)
        self.backbone = backbone
        self.backbone.trainable = False
        self.encoder_tokenizer = encoder_tokenizer
        self._word_states = WordStates(backbone, encoder_tokenizer, self.layer)
        self.projection = self.add_weight(
            name="projection",
            shape=(backbone.width, backbone.width),
            initializer="identity",
            trainable=False,
        )
        self.corpus_words = add_counter(self, "corpus_words")

    @classmethod
    def for_corpus(
        cls, sources: Texts, targets: Texts, *, encoder: PathLike | None = None, **settings: Any
    ) -> Self:
        """Make an untrained aligner. `encoder` is `hf://OWNER/NAME` or a Transformers folder."""
        if encoder is None:
            raise InputError("name an encoder, or use a WordAligner")
        backbone, tokenizer = load_encoder(encoder)
        settings |= {"backbone": backbone, "encoder_tokenizer": tokenizer}
        return super().for_corpus(sources, targets, **settings)

    def encoder_seconds(self, sources: Texts, targets: Texts) -> float:
        """Estimate how long the encoder takes over these pairs, from its time on a sample."""
        pairs = self.read_examples(sources, targets)
        sample = self._sample(pairs, _PAIRS_AT_ONCE)
        self._word_states([["."]])  # Builds the graph.
        start = time.perf_counter()
        self._vectors(sample)
        return (time.perf_counter() - start) * len(pairs) / max(len(sample), 1)

    def before_training(self, examples: Any, batches: Any) -> None:
        sample = self._sample(examples, _PAIRS_TO_LEARN_FROM)

        def vectors() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            rows = np.arange(len(sample))
            for start in rows[::_PAIRS_AT_ONCE]:
                yield from self._vectors(sample.select(rows[start : start + _PAIRS_AT_ONCE]))

        self.projection.assign(learn_projection(vectors(), self.backbone.width))
        words = sum(len(linked_words(text)) for text in examples.targets)
        self.corpus_words.assign(max(words, int(self.corpus_words.numpy())))

    def evidence(self, pairs: Pairs) -> list[np.ndarray]:
        """Return the cosines of the words' projected vectors."""
        projection = self.projection.numpy()
        sides = [*zip(*self._vectors(pairs), strict=True)]
        sources, targets = (_projected(side, projection) for side in sides)
        shape = (len(pairs), 2 + max(map(len, sources)), 2 + max(map(len, targets)))
        cosines = np.zeros(shape, np.float32)
        for matrix, source, target in zip(cosines, sources, targets, strict=True):
            matrix[1 : len(source) + 1, 1 : len(target) + 1] = source @ target.T
        return [cosines]

    def link_posteriors(
        self, words: Any, source: tf.Tensor, target: tf.Tensor, *evidence: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Take a softmax each way over the cosines, with a bonus for what the corpus has taught."""
        (cosines,) = evidence
        are_words = (source > END_ID)[..., None] & (target > END_ID)[:, None]
        learned = self.confidence(*super().link_posteriors(words, source, target))
        scores = cosines + corpus_weight(self.corpus_words) * learned
        first = self.confidence(*_posteriors(scores, are_words))
        nearby = tf.nn.conv2d(first[..., None], _NEIGHBOUR_WEIGHTS[..., None, None], 1, "SAME")
        return _posteriors(scores + nearby[..., 0], are_words)

    def confidence(self, forward: tf.Tensor, reverse: tf.Tensor) -> tf.Tensor:
        """Return the mean of the two directions, so that several words can be linked to one."""
        return (forward + reverse) / 2

    @classmethod
    def check_export(cls, method: str | None = None) -> NoReturn:
        raise InputError(
            "an aligner with an encoder cannot be exported, since the encoder's tokenizer needs "
            "Python: save it as a .keras file"
        )

    def export(self, filepath: PathLike, **settings: Any) -> NoReturn:
        self.check_export()

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "encoder_tokenizer": keras.saving.serialize_keras_object(self.encoder_tokenizer),
            "layer": self.layer,
        }

    def _sample(self, pairs: Pairs, count: int) -> Pairs:
        """Return up to `count` evenly spaced pairs, without those that cannot be aligned."""
        rows = np.linspace(0, len(pairs) - 1, min(count, len(pairs))).astype(int)
        texts = ((pairs.sources[row], pairs.targets[row]) for row in rows)
        fits = [all(0 < len(linked_words(x)) <= self.max_length for x in pair) for pair in texts]
        return pairs.select(rows[fits])

    def _vectors(self, pairs: Pairs) -> list[tuple[np.ndarray, np.ndarray]]:
        states = self._word_states([linked_words(x) for x in (*pairs.sources, *pairs.targets)])
        vectors = [word_vectors(sentence) for sentence in states]
        return list(zip(vectors[: len(pairs)], vectors[len(pairs) :], strict=True))


def corpus_weight(words: tf.Tensor) -> tf.Tensor:
    """Return the bonus, in cosines, for a link that the hidden Markov models are sure of.

    It grows with the number of words in the corpus.

    >>> [round(float(corpus_weight(words)), 2) for words in (200, 20_000, 200_000, 5_000_000)]
    [0.02, 0.07, 0.14, 0.2]
    """
    return tf.minimum(0.07 * (tf.cast(words, tf.float32) / 20_000) ** 0.3, 0.2)


def _projected(sentences: tuple[np.ndarray, ...], projection: np.ndarray) -> list[np.ndarray]:
    vectors = unit_length(tf.matmul(np.concatenate(sentences), projection).numpy())
    return np.split(vectors, np.cumsum([len(sentence) for sentence in sentences[:-1]], dtype=int))


def _posteriors(scores: tf.Tensor, are_words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Take a softmax over the source's words and over the target's, each beside a NULL of 0."""
    odds = tf.where(are_words, tf.exp(SHARPNESS * scores), 0.0)
    forward, reverse = (odds / (1 + tf.reduce_sum(odds, x, keepdims=True)) for x in (1, 2))
    return forward, reverse
