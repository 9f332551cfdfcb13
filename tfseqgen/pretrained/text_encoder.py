import functools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batches
from tfseqgen.data.texts import Texts, as_sequence, as_texts
from tfseqgen.engine.stored_model import StoredModel
from tfseqgen.errors import InputError, require_count
from tfseqgen.networks.transformer.stack import StackOutput
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.loading import load_encoder
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import Column

TOKENS_PER_BATCH = 2048


@keras.saving.register_keras_serializable(package="tfseqgen")
class TextEncoder(StoredModel):
    """A pretrained BERT, DistilBERT, RoBERTa or XLM-R, which turns texts into vectors.

    Attributes:
        origin: the checkpoint's name, without its owner or folder.
    """

    format_version = 2

    def __init__(
        self,
        backbone: EncoderBackbone,
        tokenizer: PretrainedTokenizer,
        *,
        origin: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        self.tokenizer = tokenizer
        self.origin = origin
        self._embed = AnyShape(lambda batch: [self.call(batch["text_ids"])])
        self._reader = functools.cache(self._make_reader)
        self.built = True

    @classmethod
    def from_pretrained(cls, name: PathLike) -> Self:
        """Load `hf://OWNER/NAME` or a Transformers folder."""
        backbone, tokenizer = load_encoder(name)
        return cls(backbone, tokenizer, origin=checkpoint_name(os.fspath(name)))

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "a TextEncoder does not train: fine-tune one as a TextClassifier or a RewardModel"
        )

    def embed(self, texts: Texts) -> np.ndarray:
        """Return [texts, width], by the checkpoint's sentence-transformers pooling or the mean.

        If the checkpoint has a default prompt, that goes before each text.
        """
        pooling, texts = self.backbone.pooling, as_sequence(texts)
        if pooling.prompt:
            texts = [pooling.prompt + text for text in as_texts(texts)]
        column = encode_for(self.backbone, self.tokenizer, texts)
        width = self.backbone.architecture.projection_width or self.backbone.width
        width = min(width, pooling.kept_width or width)
        return np.array(by_row(self._embed, column), np.float32).reshape(-1, width)

    def token_states(self, texts: Texts, *, layer: int | None = None) -> list[np.ndarray]:
        """Return the states [tokens, width] of each text, special tokens included.

        They are those after `layer`, by default the last. Layer 0 is the embeddings.
        """
        return [states for (states,) in self._read(as_sequence(texts), layer, pools=False)]

    def states_and_embeddings(self, texts: Texts, *, layer: int | None = None) -> list[tuple]:
        """Return for each text what `token_states` and `embed` give, from one pass if it can."""
        texts = as_sequence(texts)
        if self.backbone.pooling.prompt:  # Only `embed` reads that.
            return list(zip(self.token_states(texts, layer=layer), self.embed(texts), strict=True))
        return self._read(texts, layer, pools=True)

    def _read(self, texts: Sequence[str], layer: int | None, *, pools: bool) -> list[tuple]:
        reader = self._reader(checked_layer(self.backbone, layer), pools)
        column = encode_for(self.backbone, self.tokenizer, texts)
        lengths = column.lengths + len(self.backbone.first)
        rows = zip(by_row(reader, column), lengths, strict=True)
        return [(states[:length].copy(), *rest) for (states, *rest), length in rows]

    def _make_reader(self, layer: int, pools: bool) -> AnyShape:
        def read(batch: dict[str, tf.Tensor]) -> list[tf.Tensor]:
            output = self.backbone.read(batch["text_ids"])
            states = output.padded(layer)
            return [states, self._pooled(output)] if pools else [states]

        return AnyShape(read)

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Return what `embed` does, from padded ids that end with the end token."""
        return self._pooled(self.backbone.read(ids, training=training), training=training)

    def _pooled(self, output: StackOutput, *, training: bool = False) -> tf.Tensor:
        pooling, skipped = self.backbone.pooling, 0
        if pooling.prompt and not pooling.pools_prompt:
            skipped = len(self.backbone.first) + len(self.tokenizer.encode([pooling.prompt])[0])
        pooled = self.backbone.pooled(output, skipped=skipped, training=training)
        return pooled[:, : pooling.kept_width]

    def get_config(self) -> dict[str, Any]:
        parts = {"backbone": self.backbone, "tokenizer": self.tokenizer}
        serialize = keras.saving.serialize_keras_object
        serialized = {name: serialize(x) for name, x in parts.items()}
        return {**super().get_config(), **serialized, "origin": self.origin}


def checkpoint_name(path: str) -> str:
    """Return a checkpoint's own name, from its address or its folder.

    >>> checkpoint_name("hf://owner/name@main"), checkpoint_name("models--o--name/snapshots/0a1")
    ('name', 'name')
    """
    path = re.sub(r"[/\\]snapshots[/\\].*|@[^/]*$", "", path)
    return re.split(r"[/\\]|--", path.rstrip("/\\"))[-1]


def encode_for(backbone: EncoderBackbone, tokenizer: Any, texts: Sequence[str]) -> Column:
    """Encode texts for an encoder. One that is cut keeps its end token, as in Transformers."""
    return Column.encode_ended("text", texts, tokenizer, length_limit(backbone))


def length_limit(backbone: EncoderBackbone) -> int:
    """Return the most tokens of a text, with the end token."""
    if backbone.pooling.max_length is None:
        return backbone.longest_text
    return min(backbone.longest_text, backbone.pooling.max_length - len(backbone.first))


def checked_layer(backbone: EncoderBackbone, layer: int | None) -> int:
    depth = backbone.architecture.encoder_depth
    if layer is not None and require_count("layer", layer, minimum=0) > depth:
        raise InputError(f"the encoder has {depth} layers, so there is no layer {layer}")
    return depth if layer is None else layer


def by_row(function: Callable, column: Column) -> list[tuple[np.ndarray, ...]]:
    """Return each text's row of the tensors that `function` makes of a batch's `text_ids`."""
    by_text: dict[int, tuple[np.ndarray, ...]] = {}
    if len(column.lengths):
        for rows in Batches({"text": column}, batch_tokens=TOKENS_PER_BATCH).plan():
            outputs = [tensor.numpy() for tensor in function({"text_ids": column.padded(rows)})]
            by_text.update(zip(rows.tolist(), zip(*outputs, strict=True), strict=True))
    return [by_text[row] for row in range(len(by_text))]
