import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.engine import replicas
from tfseqgen.engine.inputs import Corpus, as_corpus
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_count
from tfseqgen.ops.rows import take_rows
from tfseqgen.text import PADDING_ID, Tokenizer, WordTokenizer, hold_out
from tfseqgen.text.batching import Batch, Batches, Column, Columns, Numbers
from tfseqgen.text.texts import Texts, as_texts
from tfseqgen.text.tokenizer import check_tokenizer

_MAX_LENGTH = 4096
_LARGE_PRIME = 1_000_003
_FEWEST_STEPS, _FEWEST_EPOCHS = 100, 2


@keras.saving.register_keras_serializable(package="tfseqgen")
class TextClassifier(TextModel):
    """A linear classifier on the mean embedding of a text's words and word pairs, as in fastText
    (Joulin et al., 2017). It trains in seconds, and serves as a judge of generated text.

    >>> judge = TextClassifier.from_corpora({"good": ["so nice", "not bad"], "bad": ["not nice"]})
    >>> judge.classify(["not nice", "so nice"])
    ['bad', 'good']

    `fit` and `evaluate` take texts and their labels.

    Args:
        tokenizer: reads the texts.
        classes: the labels, as strings or integers, or the number of them.
        width: of the embeddings, and so of `features`.
        buckets: word pairs are hashed into this many embeddings.
    """

    default_batch_tokens = 8000

    def __init__(
        self,
        tokenizer: Tokenizer,
        classes: Iterable[str | int] | int,
        *,
        width: int = 32,
        buckets: int = 100_000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = check_tokenizer(tokenizer)
        labels = range(classes) if isinstance(classes, int) else classes
        self.classes = tuple(x.item() if isinstance(x, np.generic) else x for x in labels)
        if not 2 <= len(set(map(str, self.classes))) == len(self.classes):
            raise InputError(f"classes must be two or more different labels, not {self.classes}")
        self.width, self.buckets = require_count("width", width), require_count("buckets", buckets)
        self.table = self.add_weight(
            name="table",
            shape=(tokenizer.vocabulary_size + buckets, width),
            initializer=keras.initializers.RandomNormal(stddev=0.1),
        )
        self.head = keras.layers.Dense(len(self.classes), name="head")
        self.head.build((None, width))
        self.accuracy = keras.metrics.Mean(name="accuracy")
        self.held_out_accuracy: float | None = None
        self.built = True

    @classmethod
    def from_corpora(cls, corpora: Mapping[str, Texts], **settings: Any) -> Self:
        """A trained classifier, from example texts of each class.

        Given 200 texts or more, it holds some out, and `held_out_accuracy` is its score on them.
        """
        examples = {label: as_texts(texts, str(label)) for label, texts in corpora.items()}
        pairs = [(text, label) for label in examples for text in examples[label] if text.strip()]
        if missing := set(examples) - {label for _, label in pairs}:
            raise InputError(f"the class {missing.pop()} has no texts")
        (texts, labels), held_out = hold_out(
            [text for text, _ in pairs], [str(x) for _, x in pairs]
        )
        tokenizer = WordTokenizer.from_texts(
            texts, max_size=50_000, lowercase=True, split_punctuation=True
        )
        model = cls(tokenizer, list(examples), **settings)
        model.compile()
        steps = math.ceil(sum(len(text.split()) for text in texts) / cls.default_batch_tokens)
        model.fit(texts, labels, epochs=max(_FEWEST_EPOCHS, _FEWEST_STEPS // steps), verbose=0)
        if held_out[0]:
            right = model.predict(held_out[0]).argmax(axis=1) == model.class_indices(held_out[1])
            model.held_out_accuracy = float(right.mean())
        return model

    def features(self, texts: Texts) -> np.ndarray:
        """The mean embedding of each text, [texts, width]."""
        texts = as_texts(texts)
        features = np.zeros((len(texts), self.width), np.float32)
        if texts:
            batches = Batches(self.encode_corpus((texts, None)), batch_tokens=100_000)
            for rows in batches.plan():
                features[rows] = self._embed(tf.constant(batches.take(rows)["text_ids"]))
        return features

    def predict(self, x: Texts, *_: Any, **__: Any) -> np.ndarray:
        """The probability of each of `classes` for each text."""
        return tf.nn.softmax(self.head(self.features(x))).numpy()

    def classify(self, texts: Texts) -> list[str | int]:
        return [self.classes[index] for index in self.predict(texts).argmax(axis=1)]

    def class_indices(self, labels: Iterable[Any]) -> np.ndarray:
        """The place of each label in `classes`."""
        places = {str(label): place for place, label in enumerate(self.classes)}
        try:
            return np.array([places[_spelled(label)] for label in labels], np.int32)
        except KeyError as error:
            raise InputError(f"the label {error} is not one of {', '.join(places)}") from None

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """Logits, from padded ids."""
        return self.head(self._embed(ids))

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        if y is None and isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
            return as_corpus(x.map(lambda text, label: (text, tf.strings.as_string(label))))
        if y is None:
            raise InputError("a TextClassifier needs labels as well as texts")
        return as_corpus(x, [*map(_spelled, y)])

    def encode_corpus(self, corpus: Corpus) -> Columns:
        texts, labels = corpus
        columns = {"text": Column.encode("text", texts, self.tokenizer, _MAX_LENGTH)}
        return (
            columns if labels is None else {**columns, "label": Numbers(self.class_indices(labels))}
        )

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(0.02)

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        labels, logits = batch["label"], tf.cast(self(batch["text_ids"]), tf.float32)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        self._loss_tracker.update_state(losses)
        self.accuracy.update_state(
            tf.cast(tf.equal(tf.argmax(logits, 1, tf.int32), labels), tf.float32)
        )
        return tf.reduce_mean(losses) * replicas.share(tf.size(losses))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            "classes": list(self.classes),
            "width": self.width,
            "buckets": self.buckets,
            "held_out_accuracy": self.held_out_accuracy,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        accuracy = config.pop("held_out_accuracy")
        model = super().from_config(config)
        model.held_out_accuracy = accuracy
        return model

    def _embed(self, ids: tf.Tensor) -> tf.Tensor:
        ids = tf.cast(ids, tf.int64)
        previous = tf.pad(ids[:, :-1], [[0, 0], [1, 0]])
        pairs = self.tokenizer.vocabulary_size + (previous * _LARGE_PRIME + ids) % self.buckets
        vectors = take_rows(tf.convert_to_tensor(self.table), tf.concat([ids, pairs], axis=1))
        mask = tf.cast(tf.tile(ids > PADDING_ID, [1, 2]), vectors.dtype)[..., None]
        return tf.reduce_sum(vectors * mask, axis=1) / tf.reduce_sum(mask, axis=1)


def _spelled(label: Any) -> str:
    label = label.numpy() if tf.is_tensor(label) else label
    return label.decode() if isinstance(label, bytes) else str(label)
