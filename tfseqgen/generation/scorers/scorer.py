"""What `RewardModel` and `Discriminator` share: a head that reads a reply and gives a number."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batches
from tfseqgen.data.examples import Pairs
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.messages import Messages, shortened
from tfseqgen.data.prompts import Chat
from tfseqgen.data.texts import Texts, holds_chats
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.backbones import given_backbone, new_backbone
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.preprocessors.checkpoint import CheckpointPreprocessor
from tfseqgen.generation.samples import Samples
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.rows import select_rows
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.loading import load_encoder
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer

_TOKENS_PER_BATCH = 4000


class ScorerOptions(TypedDict, total=False):
    """The keyword arguments of `Scorer`, for the subclasses that hand them on."""

    architecture: str
    width: int
    encoder_depth: int
    decoder_depth: int
    heads: int
    dropout: float
    max_length: int
    backbone: Backbone | None
    chat_reading: Mapping[str, Any] | None
    name: str


class Embedded(NamedTuple):
    """Replies as a backbone reads them."""

    vectors: tf.Tensor  # [replies, length, width], and zero on padding.
    presence: tf.Tensor  # [replies, length]: 1 for a token, and 0 for padding.


class Scorer(TextModel):
    """A backbone under a head that scores each token, given those before it.

    Args:
        tokenizer: reads the prompts or, if it is the only one, the texts to score.
        target_tokenizer: reads the replies. With it the model is conditional: it scores a reply
            as an answer to its prompt.
        chat_reading: the settings of a chat model's preprocessor, which `from_generator` passes on
            so that the scorer reads prompts and replies as that model does.

    The other arguments are those of `Seq2Seq`, with a width of 64, one layer in the encoder and two
    in the decoder by default.
    """

    format_version = 3
    default_sizes: ClassVar[dict[str, Any]] = {"width": 64, "encoder_depth": 1, "decoder_depth": 2}

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        architecture: str | None = None,
        width: int | None = None,
        encoder_depth: int | None = None,
        decoder_depth: int | None = None,
        heads: int | None = None,
        dropout: float | None = None,
        max_length: int = 256,
        backbone: Backbone | None = None,
        chat_reading: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.source_tokenizer = check_tokenizer(tokenizer)
        self.target_tokenizer = check_tokenizer(target_tokenizer or tokenizer)
        self.is_conditional = target_tokenizer is not None
        self.max_length = require_count("max_length", max_length)
        self._chat_preprocessor = chat_reading and CheckpointPreprocessor(tokenizer, **chat_reading)  # type: ignore[arg-type]
        sizes = {
            "architecture": architecture,
            "width": width,
            "encoder_depth": encoder_depth,
            "decoder_depth": decoder_depth,
            "heads": heads,
            "dropout": dropout,
        }
        if backbone is None:
            self.backbone = self._new_backbone(sizes)
        else:
            self.backbone = given_backbone(backbone, tokenizer, self.target_tokenizer, sizes)
        self.has_encoder_backbone = isinstance(self.backbone, EncoderBackbone)
        width = self._head_width()
        self.head = self.add_weight(  # A bias, and then a weight for each unit that it reads.
            name="head",
            shape=(width + 1,),
            initializer=keras.initializers.RandomNormal(stddev=0.1 * width**-0.5),
            autocast=False,
        )
        self._score = AnyShape(self._batch_scores)
        self.built = True

    @classmethod
    def from_generator(cls, model: Generator, *, conditional: bool = True, **settings: Any) -> Self:
        """Make a scorer on a copy of the generator's backbone, which can already read.

        Args:
            conditional: with False, a decoder-only model's copy reads the reply alone.
        """
        if not isinstance(model, Generator):
            raise InputError(f"expected a generator, not {type(model).__name__}")
        settings = {"max_length": model.max_length, **settings, "backbone": model.backbone.copy()}
        if conditional or not model.is_conditional:
            if model.preprocessor.learns_conversations:
                limit = {"max_length": settings["max_length"]}
                settings["chat_reading"] = model.preprocessor.settings() | limit
            scorer = cls(*model.tokenizers(), **settings)
        elif model.backbone.has_encoder:
            raise InputError("an encoder-decoder's copy needs the prompts")
        else:
            scorer = cls(model.target_tokenizer, **settings)
        scorer.record = model.record
        return scorer

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike,
        *,
        conditional: bool = True,
        lora_rank: int | None = None,
        max_length: int | None = None,
    ) -> Self:
        """Put a new head on a pretrained encoder, which reads text with its own tokenizer.

        It has no dropout, and its embeddings are frozen: they are most of a multilingual encoder's
        weights, and few of them would be met.

        Args:
            name: `hf://OWNER/NAME` or a Transformers folder.
            conditional: it reads a prompt and its reply. With False, the reply alone.
            lora_rank: trains only LoRA adapters of this rank, and the head.
            max_length: of a prompt and of a reply each: by default their share of the positions.
        """
        backbone, tokenizer = load_encoder(
            name, lora_rank=lora_rank, dropout=0.0, freezes_embedding=True
        )
        longest = backbone.longest_half_of_pair if conditional else backbone.longest_text
        if max_length is not None and require_count("max_length", max_length) > longest:
            raise InputError(f"max_length can be at most {longest} for {name}, not {max_length}")
        reply_tokenizer = tokenizer if conditional else None
        return cls(tokenizer, reply_tokenizer, backbone=backbone, max_length=max_length or longest)

    def __call__(self, inputs: Any, *arguments: Any, **settings: Any) -> Any:
        """Score `rewards.Samples`, as a reward. Any other inputs go to the Keras model."""
        if not isinstance(inputs, Samples):
            return super().__call__(inputs, *arguments, **settings)
        if inputs.sources is None:
            if self.is_conditional:
                raise InputError(
                    f"this {type(self).__name__} scores replies to prompts, and these samples have "
                    "none: make one with conditional=False"
                )
            return self.score(inputs.outputs)
        return self.score(inputs.sources, inputs.outputs)

    @property
    def needs_sources(self) -> bool:
        return self.is_conditional

    def score(self, texts: Texts, replies: Texts | None = None) -> np.ndarray:
        """Return a number for each text or, if the model is conditional, each prompt and reply."""
        examples = as_examples(texts, replies)
        if self.is_conditional and not isinstance(examples, Pairs):
            raise InputError(f"this {type(self).__name__} is conditional: give prompts and replies")
        scores = np.zeros(len(examples))
        if len(examples):
            scored = examples.targets if isinstance(examples, Pairs) else examples.inputs
            columns = self._encode_replies(examples.inputs, scored)
            batches = Batches(columns, batch_tokens=_TOKENS_PER_BATCH)
            for rows in batches.plan():
                scores[rows] = self._score(batches.take(rows))
        return scores

    def tokenizers(self) -> list[Tokenizer]:
        if self.is_conditional:
            return [self.source_tokenizer, self.target_tokenizer]
        return [self.target_tokenizer]

    def read_prompts(self, source_ids: tf.Tensor | None, *, training: bool = False) -> State | None:
        """Return the backbone's state for each prompt, or None if the model is not conditional."""
        if not self.is_conditional:
            return None
        return self.backbone.start(tf.shape(source_ids)[0], source_ids, training=training)

    def token_scores(
        self, prompts: State | None, replies: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """Return a score for each token, [replies, length], and 0 on padding.

        Args:
            prompts: from `read_prompts`.
            replies: padded ids, or probability vectors [replies, length, vocabulary] that are all
                zero on padding. If there are several for each prompt, they go round the prompts.
        """
        return self.score_embedded(prompts, self.embed(replies), training=training)

    def embed(self, replies: tf.Tensor) -> Embedded:
        """Embed padded ids, or probability vectors."""
        replies = tf.convert_to_tensor(replies)
        vectors, presence = self.backbone.embed(replies), self.presence(replies)
        return Embedded(vectors * tf.cast(presence > 0, vectors.dtype)[..., None], presence)

    def score_embedded(
        self, prompts: State | None, replies: Embedded, *, training: bool = False
    ) -> tf.Tensor:
        """Return the `token_scores` of replies that are embedded already."""
        rows = tf.shape(replies.presence)[0]
        if prompts is None:
            state = self.backbone.start(rows, None, training=training)
        else:
            count = tf.shape(tf.nest.flatten(prompts)[0])[0]
            state = select_rows(prompts, tf.range(rows) % count)
        is_token = replies.presence > 0
        hidden = self.backbone.decode(state, replies.vectors, is_token, training=training)
        hidden, head = tf.cast(hidden, tf.float32), tf.convert_to_tensor(self.head)
        hidden = self.backbone.features_to_score(hidden)
        return (tf.reduce_sum(hidden * head[1:], 2) + head[0]) * replies.presence

    @staticmethod
    def presence(replies: tf.Tensor) -> tf.Tensor:
        """Return 1 for each token of padded ids or probability vectors, and 0 for padding."""
        if replies.shape.rank == 2:
            return tf.cast(tf.not_equal(replies, PADDING_ID), tf.float32)
        return tf.stop_gradient(tf.reduce_sum(replies, axis=2))

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        """Return what `score` gives, from padded ids."""
        raise NotImplementedError

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """Return `token_scores`, from replies, or if conditional from (source ids, replies)."""
        source_ids, replies = inputs if self.is_conditional else (None, inputs)
        prompts = self.read_prompts(source_ids, training=training)
        return self.token_scores(prompts, replies, training=training)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            **super().get_config(),
            "backbone": serialize(self.backbone),
            "tokenizer": serialize(self.source_tokenizer),
            "target_tokenizer": serialize(self.target_tokenizer) if self.is_conditional else None,
            "max_length": self.max_length,
            "chat_reading": self._chat_preprocessor and self._chat_preprocessor.settings(),
        }

    def _new_backbone(self, sizes: dict[str, Any]) -> Backbone:
        given = {name: value for name, value in sizes.items() if value is not None}
        sizes = {**self.default_sizes, **given}
        if self.is_conditional:
            require_count("depth", sizes["encoder_depth"])
            sizes["source_vocabulary_size"] = self.source_tokenizer.vocabulary_size
        else:
            sizes["encoder_depth"] = 0
        return new_backbone(self.source_tokenizer, self.target_tokenizer, sizes)

    def _head_width(self) -> int:
        return self.backbone.width

    def _batch_scores(self, batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.sequence_scores(batch.get("source_ids"), batch["target_ids"])

    def _encode_replies(self, prompts: Sequence[str], replies: Sequence[str]) -> dict[str, Column]:
        columns = {"target": self._reply_column("target", prompts, replies)}
        if self._chat_preprocessor:
            columns["source"] = self._chat_preprocessor.encode_sources(prompts)
        elif self.is_conditional:
            prompts = [*map(self._within_limit, prompts)] if holds_chats(prompts) else prompts
            columns["source"] = Column.encode(
                "source", prompts, self.source_tokenizer, self.max_length, approximate=True
            )
        return columns

    def _reply_column(self, name: str, prompts: Sequence[str], replies: Sequence[str]) -> Column:
        if self._chat_preprocessor:
            return self._chat_preprocessor.encode_targets(replies, prompts, name)
        return Column.encode(name, replies, self.target_tokenizer, self.max_length)

    def _within_limit(self, prompt: str) -> str:
        """Drop a long conversation's oldest turns, where a cut would take its question."""

        def fits(messages: Messages) -> bool:
            return len(self.source_tokenizer.encode([Chat(messages)])[0]) < self.max_length

        return Chat(shortened(prompt.messages, fits)) if isinstance(prompt, Chat) else prompt
