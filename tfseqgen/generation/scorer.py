"""What `RewardModel` and `Discriminator` share: a network that reads a reply and gives a number."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine.inputs import Corpus, as_corpus
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.generation.generator import Generator, source_ids_of
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.networks.architectures import ARCHITECTURES, make_decoder, make_encoder
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.rows import select_rows
from tfseqgen.text import PADDING_ID, Tokenizer
from tfseqgen.text.batching import Batches, Column
from tfseqgen.text.texts import Texts
from tfseqgen.text.tokenizer import check_tokenizer


class Scorer(TextModel):
    """A generator's layers under a head that scores each token, given those before it.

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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.is_conditional = target_tokenizer is not None
        self.source_tokenizer = check_tokenizer(tokenizer)
        self.target_tokenizer = check_tokenizer(target_tokenizer or tokenizer)
        self.architecture = require_choice("architecture", architecture, ARCHITECTURES)
        self.max_length = require_count("max_length", max_length)
        self.encoder_depth = encoder_depth
        if self.is_conditional:
            size = tokenizer.vocabulary_size
            self.source_embedding = TokenEmbedding(size, width, name="source_embedding")
            self.encoder = make_encoder(architecture, width, encoder_depth, heads, dropout)
        size = self.target_tokenizer.vocabulary_size
        self.target_embedding = TokenEmbedding(size, width, name="target_embedding")
        self.decoder = make_decoder(
            architecture, width, decoder_depth, heads, dropout, reads_memory=self.is_conditional
        )
        initializer = keras.initializers.RandomNormal(stddev=0.1 * width**-0.5)
        self.head = self.add_weight(
            name="head", shape=(width + 1,), initializer=initializer, autocast=False
        )
        self._scores = compiled(self.sequence_scores, *[tf.TensorSpec([None, None], tf.int32)] * 2)
        self.built = True

    @classmethod
    def from_generator(cls, model: Generator, **settings: Any) -> Self:
        """One that starts from a copy of the generator's weights, and so can already read."""
        if not isinstance(model, Generator):
            raise InputError(f"expected a Seq2Seq or a LanguageModel, not {type(model).__name__}")
        decoder = model.decoder
        if isinstance(model, Seq2Seq):
            settings["encoder_depth"] = model.encoder.depth
        scorer = cls(
            *model.tokenizers(),
            architecture=model.architecture,
            width=decoder.width,
            decoder_depth=decoder.depth,
            heads=decoder.heads,
            **{"max_length": model.max_length, "dropout": decoder.dropout_rate, **settings},
        )
        copies: list[tuple] = [(scorer.decoder, decoder)]
        copies.append((scorer.target_embedding, model.target_embedding))
        if isinstance(model, Seq2Seq):
            embedding = (
                model.target_embedding if model.shares_vocabulary else model.source_embedding
            )
            copies += [(scorer.source_embedding, embedding), (scorer.encoder, model.encoder)]
        for copy, original in copies:
            copy.set_weights(original.get_weights())
        return scorer

    def score(self, texts: Texts, replies: Texts | None = None) -> np.ndarray:
        """A number for each text or, if the model is conditional, for each prompt and reply."""
        corpus = as_corpus(texts, replies)
        if self.is_conditional and corpus[1] is None:
            raise InputError(f"this {type(self).__name__} is conditional: give prompts and replies")
        scores = np.zeros(len(corpus[0]))
        if corpus[0]:
            batches = Batches(self._columns(corpus), batch_tokens=4000)
            for rows in batches.plan():
                batch = batches.take(rows)
                ids = source_ids_of(batch), batch["target_ids"]
                scores[rows] = self._scores(*map(tf.convert_to_tensor, ids))
        return scores

    def tokenizers(self) -> list[Tokenizer]:
        return [self.source_tokenizer, self.target_tokenizer][not self.is_conditional :]

    def encode(self, source_ids: tf.Tensor, *, training: bool = False) -> dict[str, tf.Tensor]:
        """What the decoder reads of the prompts: `memory` and `memory_mask`, or nothing."""
        if not self.is_conditional:
            return {}
        mask = tf.not_equal(source_ids, PADDING_ID)
        memory = self.encoder(self.source_embedding(source_ids), mask=mask, training=training)
        return {"memory": memory, "memory_mask": mask}

    def token_scores(
        self, encoded: dict[str, tf.Tensor], replies: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """A score for each token, [replies, length], and 0 on padding.

        Replies are padded ids, or probability vectors [replies, length, vocabulary] that are all
        zero on padding. If there are several for each prompt, they go round the prompts in turn.
        """
        if replies.shape.rank == 2:
            presence = tf.cast(tf.not_equal(replies, PADDING_ID), tf.float32)
            embedded = self.target_embedding(replies)
        else:
            presence = tf.stop_gradient(tf.reduce_sum(replies, axis=2))
            embedded = self.target_embedding.mix(replies)
        if encoded:
            prompts = tf.range(tf.shape(replies)[0]) % tf.shape(encoded["memory"])[0]
            encoded = select_rows(encoded, prompts)
        hidden = self.decoder(embedded, inputs_mask=presence > 0, training=training, **encoded)
        head = tf.convert_to_tensor(self.head)
        return (tf.reduce_sum(tf.cast(hidden, tf.float32) * head[1:], 2) + head[0]) * presence

    def sequence_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """What `score` gives, from padded ids."""
        raise NotImplementedError

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """`token_scores`, from replies, or from (source ids, replies) if it is conditional."""
        source_ids, replies = inputs if self.is_conditional else (None, inputs)
        encoded = self.encode(source_ids, training=training)
        return self.token_scores(encoded, replies, training=training)

    def get_config(self) -> dict[str, Any]:
        tokenizers = map(keras.saving.serialize_keras_object, self.tokenizers())
        return {
            **super().get_config(),
            **dict(zip(("tokenizer", "target_tokenizer"), tokenizers, strict=False)),
            "architecture": self.architecture,
            "width": self.decoder.width,
            "encoder_depth": self.encoder_depth,
            "decoder_depth": self.decoder.depth,
            "heads": self.decoder.heads,
            "dropout": self.decoder.dropout_rate,
            "max_length": self.max_length,
        }

    def _columns(self, corpus: Corpus) -> dict[str, Any]:
        replies = corpus[0] if corpus[1] is None else corpus[1]
        sides = {"target": (replies, self.target_tokenizer)}
        if self.is_conditional:
            sides["source"] = (corpus[0], self.source_tokenizer)
        return {name: Column.encode(name, *side, self.max_length) for name, side in sides.items()}
