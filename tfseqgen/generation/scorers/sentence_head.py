"""A reward model's head on a pretrained encoder: a linear function of sentence embeddings."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfseqgen.ops.ridge import ridge_weights
from tfseqgen.ops.rows import stack_padded
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone

EMBEDDINGS_OF_A_PAIR = 3


def sentence_features(
    encoder: EncoderBackbone, prompts: tf.Tensor | None, replies: tf.Tensor, training: bool
) -> tf.Tensor:
    """Return a reply's embedding v, and with a prompt's u also u and |u - v| (Sentence-BERT).

    An encoder that reads the two as one text must learn anew how to compare them.

    Args:
        prompts, replies: padded ids.
    """
    of_replies = _embed(encoder, replies, training)
    if prompts is None:
        return of_replies
    return _joined(of_replies, _embed(encoder, prompts, training))


def rating_features(
    encoder: EncoderBackbone, batch: Mapping[str, tf.Tensor], training: bool
) -> tf.Tensor:
    """Return the `sentence_features` of each rating's reply, and then of each rejected reply.

    A score has no rejected reply to read, and its row there means nothing.
    """
    count = tf.shape(batch["rank"], tf.int64)[0]
    choices = tf.where(tf.math.is_nan(batch["rank"]))
    replies = stack_padded([batch["target_ids"], tf.gather_nd(batch["rejected_ids"], choices)])
    embedded = _embed(encoder, replies, training)
    of_rejected = tf.scatter_nd(choices, embedded[count:], [count, encoder.width])
    of_replies = tf.concat([embedded[:count], of_rejected], axis=0)
    if "source_ids" not in batch:
        return of_replies
    return _joined(of_replies, tf.tile(_embed(encoder, batch["source_ids"], training), [2, 1]))


def linear_probe(features: np.ndarray, rejected: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the bias and the weights that fit the ratings best while the encoder is frozen.

    Fine-tuning from them harms an encoder less than from a random head (Kumar et al., 2022).

    Args:
        features, rejected: of each rating's reply and, for a choice, of the other.
        targets: standard scores, and NaN for a choice, whose reply should lead by 1.
    """
    is_scored = ~np.isnan(targets)
    rows, wanted = features - rejected, np.ones(len(targets))
    centre, level = (features + rejected).mean(axis=0) / 2, 0.0
    if is_scored.any():
        centre, level = features[is_scored].mean(axis=0), targets[is_scored].mean()
        rows[is_scored] = features[is_scored] - centre
        wanted[is_scored] = targets[is_scored] - level
    weights = ridge_weights(rows, wanted, is_centred=is_scored)
    return np.append(level - centre @ weights, weights)


def _embed(encoder: EncoderBackbone, ids: tf.Tensor, training: bool) -> tf.Tensor:
    pooled = encoder.pooling.pool(*encoder.token_states(ids, training=training))
    return tf.math.l2_normalize(pooled, axis=1) * encoder.width**0.5


def _joined(of_replies: tf.Tensor, of_prompts: tf.Tensor) -> tf.Tensor:
    return tf.concat([of_replies, of_prompts, tf.abs(of_prompts - of_replies)], axis=1)
