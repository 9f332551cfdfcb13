import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
import tqdm

from tfseqgen import optimizers
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.logs import mean_log
from tfseqgen.engine.text_model import BatchLoss, TextModel
from tfseqgen.errors import InputError, require_count
from tfseqgen.ops.memory import require_memory
from tfseqgen.ops.rows import take_rows
from tfseqgen.text import PADDING_ID, Tokenizer, WordTokenizer, hold_out
from tfseqgen.text.batching import Batch, Batches, Column, Columns, Numbers
from tfseqgen.text.examples import Examples, Pairs
from tfseqgen.text.texts import Texts, as_texts
from tfseqgen.text.tokenizer import check_tokenizer

_MAX_LENGTH = 4096
_LARGE_PRIME = 1_000_003
_FEWEST_STEPS = 100
_FEWEST_EPOCHS = 2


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
        self.width = require_count("width", width)
        self.buckets = require_count("buckets", buckets)
        require_memory((tokenizer.vocabulary_size + buckets) * width, "this classifier", copies=2)
        self.table = self.add_weight(
            name="table",
            shape=(tokenizer.vocabulary_size + buckets, width),
            initializer=keras.initializers.RandomNormal(stddev=0.1),
        )
        self.head = keras.layers.Dense(len(self.classes), name="head")
        self.head.build((None, width))
        self.accuracy = mean_log("accuracy", higher_is_better=True)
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
        return self._features(as_texts(texts), None, show=False)

    def predict(
        self, x: Texts, batch_size: int | None = None, verbose: int | str = "auto"
    ) -> np.ndarray:
        """The probability of each of `classes` for each text.

        Args:
            batch_size: the most texts to work on at once.
            verbose: 1 or 2 shows a progress bar.
        """
        features = self._features(as_texts(x), batch_size, show=verbose not in (0, "auto"))
        return tf.nn.softmax(self.head(features)).numpy()

    def predict_on_batch(self, x: Texts) -> np.ndarray:
        return self.predict(x)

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

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        """Pairs of a text and its label, spelled out."""
        if y is None and isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
            return as_examples(x.map(lambda text, label: (text, tf.strings.as_string(label))))
        if y is None:
            raise InputError("a TextClassifier needs labels as well as texts")
        return Pairs(x, [_spelled(label) for label in y])

    def encode_examples(self, examples: Pairs) -> Columns:
        labels = Numbers(self.class_indices(examples.targets))
        return {"text": self._encode(examples.sources), "label": labels}

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(0.02)

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        labels, logits = batch["label"], tf.cast(self(batch["text_ids"]), tf.float32)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        self.accuracy.update_state(
            tf.cast(tf.equal(tf.argmax(logits, 1, tf.int32), labels), tf.float32)
        )
        return BatchLoss(tf.reduce_mean(losses), tf.size(losses))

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

    def _encode(self, texts: Sequence[str]) -> Column:
        return Column.encode("text", texts, self.tokenizer, _MAX_LENGTH)

    def _features(self, texts: list[str], batch_size: int | None, *, show: bool) -> np.ndarray:
        features = np.zeros((len(texts), self.width), np.float32)
        if batch_size is not None:
            require_count("batch_size", batch_size)
        if texts:
            column = self._encode(texts)
            batches = Batches({"text": column}, batch_tokens=100_000, batch_size=batch_size)
            for rows in tqdm.tqdm(batches.plan(), disable=not show):
                features[rows] = self._embed(tf.constant(column.padded(rows)))
        return features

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
