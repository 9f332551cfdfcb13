"""A classifier of texts, and its two ways to turn them into the vectors that its head reads.

Those two are plain objects and not layers: the classifier owns their weights.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
import tqdm

from tfseqgen import optimizers
from tfseqgen.data.batching import Batch, Batches, Columns, Numbers
from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.logs import mean_log
from tfseqgen.engine.text_model import BatchLoss, TextModel
from tfseqgen.errors import InputError, require_count
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.memory import require_memory
from tfseqgen.ops.rows import take_rows
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.loading import class_labels, load_encoder
from tfseqgen.pretrained.text_encoder import TOKENS_PER_BATCH, encode_for
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer
from tfseqgen.tokenizers.word_tokenizer import WordTokenizer

_MULTI_LABEL = "multi_label_classification"
_FEWEST_STEPS = 100
_FEWEST_EPOCHS = 2
_MAX_LENGTH = 4096  # Without an encoder.
_LARGE_PRIME = 1_000_003  # Hashes a pair of words.


@keras.saving.register_keras_serializable(package="tfseqgen")
class TextClassifier(TextModel):
    """A classifier of texts, to judge generated ones by.

    It is linear in the mean embedding of a text's words and word pairs, as in fastText (Joulin et
    al., 2017), and trains in seconds. `from_pretrained` gives it an encoder instead.

    >>> judge = TextClassifier.from_corpora({"good": ["so nice", "not bad"], "bad": ["not nice"]})
    >>> judge.classify(["not nice", "so nice"])
    ['bad', 'good']

    `fit` and `evaluate` take texts and their labels.

    Args:
        tokenizer: reads the texts.
        classes: the labels, as strings or integers, or the number of them.
        width: of the embeddings, and so of `features`.
        buckets: word pairs are hashed into this many embeddings.
        backbone: the encoder that `from_pretrained` gives it, in place of those embeddings.
    """

    format_version = 3

    def __init__(
        self,
        tokenizer: Tokenizer,
        classes: Iterable[str | int] | int,
        *,
        width: int = 32,
        buckets: int = 100_000,
        backbone: EncoderBackbone | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = check_tokenizer(tokenizer)
        labels = range(classes) if isinstance(classes, int) else classes
        self.classes = tuple(x.item() if isinstance(x, np.generic) else x for x in labels)
        self._problem_type = _problem_type(backbone)
        fewest = 1 if self.is_multi_label else 2
        if not fewest <= len(set(map(str, self.classes))) == len(self.classes):
            raise InputError(f"classes must be two or more different labels, not {self.classes}")
        require_count("width", width)
        self.buckets = require_count("buckets", buckets)
        self.backbone = backbone
        self._featurizer: WordPairFeatures | EncoderFeatures
        if backbone is None:
            rows = tokenizer.vocabulary_size + buckets
            require_memory(rows * width, "this classifier", copies=2)
            initializer = keras.initializers.RandomNormal(stddev=0.1)
            self.table = self.add_weight(name="table", shape=(rows, width), initializer=initializer)
            self._featurizer = WordPairFeatures(tokenizer, self.table)
        else:
            self._featurizer = EncoderFeatures(tokenizer, backbone)
        self.width = self._featurizer.width
        self.default_batch_tokens = self._featurizer.training_batch_tokens
        if not self._featurizer.has_head:
            self.head = keras.layers.Dense(len(self.classes), name="head")
            self.head.build((None, self.width))
        self.accuracy = mean_log("accuracy", higher_is_better=True)
        self.held_out_accuracy: float | None = None
        self.built = True

    @property
    def is_multi_label(self) -> bool:
        """Whether a text may have any number of the classes, each with a probability of its own."""
        return self._problem_type == _MULTI_LABEL

    @classmethod
    def from_corpora(cls, corpora: Mapping[str, Texts], **settings: Any) -> Self:
        """Train a classifier on example texts of each class.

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
            texts, max_size=50_000, lowercase=True, split_punctuation=True, keep_spacing=False
        )
        model = cls(tokenizer, list(examples), **settings)
        model.compile()
        steps = math.ceil(sum(len(text.split()) for text in texts) / model.default_batch_tokens)
        model.fit(texts, labels, epochs=max(_FEWEST_EPOCHS, _FEWEST_STEPS // steps), verbose=0)
        if held_out[0]:
            right = model.predict(held_out[0]).argmax(axis=1) == model.class_indices(held_out[1])
            model.held_out_accuracy = float(right.mean())
        return model

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike,
        classes: Iterable[str | int] | int | None = None,
        *,
        lora_rank: int | None = None,
    ) -> Self:
        """Load a pretrained encoder, from `hf://OWNER/NAME` or a Transformers folder.

        It has the checkpoint's own classification head and labels or, given `classes`, a new head
        for `fit` to train.
        """
        backbone, tokenizer = load_encoder(
            name, with_classifier=classes is None, lora_rank=lora_rank
        )
        if classes is None:
            classes = class_labels(backbone.checkpoint_config)
            _refuse_regression(_problem_type(backbone), os.fspath(name))
        return cls(tokenizer, classes, backbone=backbone)

    def features(self, texts: Texts) -> np.ndarray:
        """Return what the head reads, such as the mean embedding of each text, [texts, width]."""
        return self._features(as_texts(texts), None, show=False)

    def predict(
        self, x: Texts, batch_size: int | None = None, verbose: int | str = "auto"
    ) -> np.ndarray:
        """Return the probability of each of `classes` for each text.

        A text's sum to 1, unless the classifier `is_multi_label`.

        Args:
            batch_size: the most texts to work on at once.
            verbose: 1 or 2 shows a progress bar.
        """
        features = self._features(as_texts(x), batch_size, show=verbose not in (0, "auto"))
        return self._probabilities(features, 1.0)

    def softened(self, texts: Texts, temperature: float) -> np.ndarray:
        """Return what `predict` does, with the logits divided by `temperature`."""
        return self._probabilities(self.features(texts), temperature)

    def predict_on_batch(self, x: Texts) -> np.ndarray:
        return self.predict(x)

    def classify(self, texts: Texts) -> list[str | int]:
        """Return the likeliest class of each text."""
        return [self.classes[index] for index in self.predict(texts).argmax(axis=1)]

    def class_indices(self, labels: Iterable[Any]) -> np.ndarray:
        """Return the place of each label in `classes`."""
        places = {str(label): place for place, label in enumerate(self.classes)}
        try:
            return np.array([places[_spelled(label)] for label in labels], np.int32)
        except KeyError as error:
            raise InputError(f"the label {error} is not one of {', '.join(places)}") from None

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return the logits for padded ids."""
        return self._logits(self._featurizer(ids, training))

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        """Return pairs of a text and its label, spelled out."""
        if y is None and isinstance(x, tf.data.Dataset) and isinstance(x.element_spec, tuple):
            return as_examples(x.map(lambda text, label: (text, tf.strings.as_string(label))))
        if y is None:
            raise InputError("a TextClassifier needs labels as well as texts")
        return Pairs(x, [_spelled(label) for label in y])

    def encode_examples(self, examples: Pairs) -> Columns:
        labels = Numbers(self.class_indices(examples.targets))
        return {"text": self._featurizer.encode(examples.sources), "label": labels}

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self._featurizer.default_optimizer()

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        labels = batch["label"]
        logits = tf.cast(self(batch["text_ids"], training=training), tf.float32)
        if self.is_multi_label:
            wanted = tf.one_hot(labels, len(self.classes))
            losses = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits), 1)
        else:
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
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "held_out_accuracy": self.held_out_accuracy,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        accuracy = config.pop("held_out_accuracy")
        model = super().from_config(config)
        model.held_out_accuracy = accuracy
        return model

    def _features(self, texts: list[str], batch_size: int | None, *, show: bool) -> np.ndarray:
        features = np.zeros((len(texts), self.width), np.float32)
        if batch_size is not None:
            require_count("batch_size", batch_size)
        if texts:
            column = self._featurizer.encode(texts)
            tokens = self._featurizer.inference_batch_tokens
            batches = Batches({"text": column}, batch_tokens=tokens, batch_size=batch_size)
            for rows in tqdm.tqdm(batches.plan(), disable=not show):
                features[rows] = self._featurizer.infer(column.padded(rows))
        return features

    def _probabilities(self, features: np.ndarray, temperature: float) -> np.ndarray:
        _refuse_regression(self._problem_type, "this classifier")
        logits = self._logits(features) / temperature
        return (tf.sigmoid(logits) if self.is_multi_label else tf.nn.softmax(logits)).numpy()

    def _logits(self, features: tf.Tensor) -> tf.Tensor:
        if self.backbone is not None and self._featurizer.has_head:
            return self.backbone.transformer.classifier.project(features, self.backbone.mode())
        return self.head(features)


def _problem_type(backbone: EncoderBackbone | None) -> str | None:
    """Return what a checkpoint's own head was trained for, in Transformers' words."""
    if backbone is None or not backbone.architecture.classes:
        return None
    inferred = "regression" if backbone.architecture.classes == 1 else None
    return backbone.checkpoint_config.get("problem_type") or inferred


def _refuse_regression(problem_type: str | None, name: str) -> None:
    if problem_type == "regression":
        raise InputError(
            f"{name}: its head is for regression, so it gives no probabilities of classes"
        )


def _spelled(label: Any) -> str:
    label = label.numpy() if tf.is_tensor(label) else label
    return label.decode() if isinstance(label, bytes) else str(label)


class WordPairFeatures:
    """The mean embedding of a text's words and hashed word pairs, as in fastText.

    Args:
        table: a row for each token, and then the buckets of the word pairs.
    """

    training_batch_tokens = 8000
    inference_batch_tokens = 100_000
    has_head = False

    def __init__(self, tokenizer: Tokenizer, table: keras.Variable) -> None:
        self._tokenizer = tokenizer
        self._table = table
        self.width = table.shape[1]

    def __call__(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        words = self._tokenizer.vocabulary_size
        ids = tf.cast(ids, tf.int64)
        previous = tf.pad(ids[:, :-1], [[0, 0], [1, 0]])
        pairs = words + (previous * _LARGE_PRIME + ids) % (self._table.shape[0] - words)
        vectors = take_rows(tf.convert_to_tensor(self._table), tf.concat([ids, pairs], axis=1))
        mask = tf.cast(tf.tile(ids > PADDING_ID, [1, 2]), vectors.dtype)[..., None]
        return tf.reduce_sum(vectors * mask, axis=1) / tf.reduce_sum(mask, axis=1)

    def encode(self, texts: Sequence[str]) -> Column:
        return Column.encode("text", texts, self._tokenizer, _MAX_LENGTH)

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        """Return the features of padded ids. So few ops are not worth a trace."""
        return self(tf.constant(ids))

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(0.02)


class EncoderFeatures:
    """A pretrained encoder's sentence embedding, or what its own classification head reads."""

    training_batch_tokens = 512
    inference_batch_tokens = TOKENS_PER_BATCH

    def __init__(self, tokenizer: Tokenizer, backbone: EncoderBackbone) -> None:
        self._tokenizer = tokenizer
        self._backbone = backbone
        self._graph = AnyShape(lambda batch: self(batch["text_ids"]))
        self.width = backbone.architecture.projection_width or backbone.width
        self.has_head = backbone.architecture.classes > 0

    def __call__(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.has_head:
            return self._backbone.classifier_features(ids, training=training)
        return self._backbone.sentence_embeddings(ids, training=training)

    def encode(self, texts: Sequence[str]) -> Column:
        return encode_for(self._backbone, self._tokenizer, texts)

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        """Return the features of padded ids, from a graph that is traced once."""
        return self._graph({"text_ids": ids})

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self._backbone.default_optimizer("scoring")
