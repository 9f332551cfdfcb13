"""Samples and noise inside a training step, all from the step's key."""

import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.keys import mix_keys
from tfseqgen.samplers import Sampler


def draw_ids(
    model: Generator,
    condition: Condition,
    sampler: Sampler,
    key: tf.Tensor,
    max_length: tf.Tensor | int | None = None,
) -> tf.Tensor:
    """Draw an output for each of the condition's rows, as ids padded to the longest."""
    # The same keys however the batch is shared among replicas.
    keys = mix_keys(replicas.row_numbers(condition.rows), key)
    limit = None if max_length is None else tf.minimum(max_length, model.max_length)
    hypotheses = model.sample_ids(condition, sampler, keys, max_length=limit)
    return without_spare_padding(hypotheses.ids[:, 0])


def without_spare_padding(ids: tf.Tensor) -> tf.Tensor:
    """Cut padded ids to the length of their longest row."""
    return ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))]


def uniforms(shape: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    """Draw uniform noise from a step's key. Each replica gets its own."""
    return tf.random.stateless_uniform(shape, replicas.own_seed(tf.stack([key, 0])))
