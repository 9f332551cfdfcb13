"""What `RewardModel` and `Discriminator` share: a head that reads a reply and gives a number."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batches
from tfseqgen.data.examples import Pairs
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.texts import Texts
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.backbone_model import BackboneModel
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.networks.stack_backbones import backbone_type
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.rows import select_rows
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.loading import load_encoder
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.tokenizer import Tokenizer

_TOKENS_PER_BATCH = 4000


class ScorerOptions(TypedDict, total=False):
    """The keyword arguments of `Scorer` but `dropout`, for the subclasses that hand them on."""

    architecture: str
    width: int
    encoder_depth: int
    decoder_depth: int
    heads: int
    max_length: int
    backbone: Backbone | None
    name: str


class Scorer(BackboneModel):
    """A backbone under a head that scores each token, given those before it.

    Args:
        tokenizer: reads the prompts or, if it is the only one, the texts to score.
        target_tokenizer: reads the replies. With it the model is conditional: it scores a reply
            as an answer to its prompt.

    The other arguments are those of `Seq2Seq`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        architecture: str = "transformer",
        width: int = 64,
        encoder_depth: int = 1,
        decoder_depth: int = 2,
        heads: int = 4,
        dropout: float = 0.1,
        max_length: int = 256,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, target_tokenizer or tokenizer, **kwargs)
        self.is_conditional = target_tokenizer is not None
        self.max_length = require_count("max_length", max_length)
        sizes: dict[str, Any] = {
            "width": width,
            "encoder_depth": encoder_depth,
            "decoder_depth": decoder_depth,
            "heads": heads,
            "dropout": dropout,
        }
        if backbone is not None:
            if dropout == 0:  # A discriminator's default.
                del sizes["dropout"]
            self._use_given(backbone, Scorer.__init__, {"architecture": architecture, **sizes})
        else:
            if self.is_conditional:
                require_count("depth", encoder_depth)
                sizes["source_vocabulary_size"] = tokenizer.vocabulary_size
            else:
                sizes["encoder_depth"] = 0
            built = backbone_type(architecture)(self.target_tokenizer.vocabulary_size, **sizes)
            self._use_built(built, ("source_embedding", "encoder", "target_embedding", "decoder"))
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
        """One that starts from a copy of the generator's weights, and so can already read.

        Args:
            conditional: with False, one from a decoder-only model reads the reply alone.
        """
        if not isinstance(model, Generator):
            raise InputError(f"expected a Seq2Seq or a LanguageModel, not {type(model).__name__}")
        settings = {"max_length": model.max_length, **settings}
        is_prompted_decoder = model.is_conditional and not isinstance(model, Seq2Seq)
        if model.is_conditional and not conditional:
            if not getattr(model.backbone, "is_decoder_only", is_prompted_decoder):
                raise InputError("an encoder-decoder's copy needs the prompts")
            return cls(model.target_tokenizer, backbone=model.copy_backbone(), **settings)
        if is_prompted_decoder or not model.has_built_backbone:
            return cls(*model.tokenizers(), backbone=model.copy_backbone(), **settings)

        scorer = cls(*model.tokenizers(), **{**model._backbone_config(), **settings})
        scorer.target_embedding.set_weights(model.target_embedding.get_weights())
        scorer.decoder.set_weights(model.decoder.get_weights())
        if model.is_conditional:
            original = model.target_embedding if model.shares_vocabulary else model.source_embedding
            scorer.source_embedding.set_weights(original.get_weights())
            scorer.encoder.set_weights(model.encoder.get_weights())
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
        """A new head on a pretrained encoder, which reads text with its own tokenizer.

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

    def score(self, texts: Texts, replies: Texts | None = None) -> np.ndarray:
        """A number for each text or, if the model is conditional, for each prompt and reply."""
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
        """The backbone's state for each prompt, or None if the model is not conditional."""
        if not self.is_conditional:
            return None
        return self.backbone.start(tf.shape(source_ids)[0], source_ids, training=training)

    def token_scores(
        self, prompts: State | None, replies: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """A score for each token, [replies, length], and 0 on padding.

        Args:
            prompts: from `read_prompts`.
            replies: padded ids, or probability vectors [replies, length, vocabulary] that are all
                zero on padding. If there are several for each prompt, they go round the prompts.
        """
        replies = tf.convert_to_tensor(replies)
        if replies.shape.rank == 2:
            presence = tf.cast(tf.not_equal(replies, PADDING_ID), tf.float32)
        else:
            presence = tf.stop_gradient(tf.reduce_sum(replies, axis=2))
        rows = tf.shape(replies)[0]
        if prompts is None:
            state = self.backbone.start(rows, None, training=training)
        else:
            count = tf.shape(tf.nest.flatten(prompts)[0])[0]
            state = select_rows(prompts, tf.range(rows) % count)
        inputs = self.backbone.embed(replies)
        hidden = self.backbone.decode(state, inputs, presence > 0, training=training)
        hidden, head = tf.cast(hidden, tf.float32), tf.convert_to_tensor(self.head)
        if isinstance(self.backbone, GeneratorBackbone):
            # A few units of a pretrained decoder are in the hundreds, and would drown the rest.
            hidden = tf.tanh(hidden)
        return (tf.reduce_sum(hidden * head[1:], 2) + head[0]) * presence

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        """What `score` gives, from padded ids."""
        raise NotImplementedError

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """`token_scores`, from replies, or from (source ids, replies) if it is conditional."""
        source_ids, replies = inputs if self.is_conditional else (None, inputs)
        prompts = self.read_prompts(source_ids, training=training)
        return self.token_scores(prompts, replies, training=training)

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            **super().get_config(),
            **self._backbone_config(),
            "tokenizer": serialize(self.source_tokenizer),
            "target_tokenizer": serialize(self.target_tokenizer) if self.is_conditional else None,
            "max_length": self.max_length,
        }

    def _head_width(self) -> int:
        return self.backbone.width

    def _batch_scores(self, batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
        return self.sequence_scores(batch.get("source_ids"), batch["target_ids"])

    def _encode_replies(self, prompts: Sequence[str], replies: Sequence[str]) -> dict[str, Column]:
        columns = {
            "target": Column.encode("target", replies, self.target_tokenizer, self.max_length)
        }
        if self.is_conditional:
            columns["source"] = Column.encode(
                "source", prompts, self.source_tokenizer, self.max_length, approximate=True
            )
        return columns
