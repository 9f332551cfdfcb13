"""A model's batch, as its discriminator reads it."""

import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import TwoCorpora
from tfseqgen.data.ids import PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.engine import replicas
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.rollout_objective import sample_texts
from tfseqgen.tokenizers.column import terminate


def prompt_ids(discriminator: Discriminator, model: Generator, batch: Prepared) -> tf.Tensor | None:
    """Return the ids that a conditional discriminator reads before a reply."""
    if discriminator.has_encoder_backbone:
        return _encoded(discriminator, batch["source"]) if discriminator.is_conditional else None
    if isinstance(batch, Batch) and batch.kind is TwoCorpora:  # The real texts answer no source.
        return batch["domain"][:, None] + START_ID
    return _within_vocabulary(model, batch["source_ids"]) if "source_ids" in batch else None


def reply_ids(
    discriminator: Discriminator, model: Generator, batch: Batch, ids: tf.Tensor, repeats: int = 1
) -> tf.Tensor:
    """Return the discriminator's ids for the model's, which has `repeats` rows for each prompt."""
    if not discriminator.has_encoder_backbone:
        return _within_vocabulary(model, ids)
    # Real replies go through the model's tokenizer too, or its quirks would give samples away.
    return _encoded(discriminator, sample_texts(model, batch, ids, repeats)["outputs"])


def without_unknown(ids: tf.Tensor) -> tf.Tensor:
    """Drop the unknown token from real texts. No sample holds it, so it would give them away."""
    return tf.ragged.boolean_mask(ids, (ids > PADDING_ID) & (ids != UNKNOWN_ID)).to_tensor()


def _encoded(discriminator: Discriminator, texts: tf.Tensor) -> tf.Tensor:
    ids = discriminator.target_tokenizer.encode_tensor(texts)
    return replicas.pad_to_widest(terminate(ids, discriminator.max_length).to_tensor())


def _within_vocabulary(model: Generator, ids: tf.Tensor) -> tf.Tensor:
    """Map all copied words outside the vocabulary to one id that no text holds otherwise."""
    size = model.target_tokenizer.vocabulary_size
    return tf.where(ids < size, ids, START_ID) if model.head.copies else ids
