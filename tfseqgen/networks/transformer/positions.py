"""The ways of telling attention where a token stands."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.networks.transformer.architecture import Architecture, Rotary
from tfseqgen.ops.gradients import custom_gradient


def sinusoids(positions: tf.Tensor, architecture: Architecture) -> tf.Tensor:
    """Return position encodings, [positions, width]: all the sines, then all the cosines."""
    width = architecture.width
    span = width - 2 if architecture.has_fairseq_sinusoids else width
    frequencies = 1e4 ** (-np.arange(0, width, 2) / span)
    places = tf.cast(positions + architecture.position_offset, tf.float32)
    angles = places[:, None] * frequencies.astype(np.float32)
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)[:, :width]


def rotary_frequencies(rotary: Rotary, head_dim: int) -> np.ndarray:
    """Return the angle by which each pair of a head's units turns from one position to the next."""
    exponents = np.arange(0, head_dim, 2, dtype=np.float32) / head_dim
    frequencies = 1 / np.float32(rotary.base) ** exponents
    if rotary.original_positions is None:
        return frequencies / rotary.factor
    turns = frequencies * (rotary.original_positions / (2 * math.pi))
    kept = np.clip((turns - rotary.low_turns) / (rotary.high_turns - rotary.low_turns), 0, 1)
    return frequencies * (kept + (1 - kept) / rotary.factor)


class Rotation(NamedTuple):
    """Rotary positions (Su et al., 2021). A head's unit i is paired with unit i + width / 2."""

    cosines: tf.Tensor  # [tokens, 1, head_dim]
    signed_sines: tf.Tensor

    @classmethod
    def at(cls, positions: tf.Tensor, rotary: Rotary, head_dim: int) -> "Rotation":
        frequencies = rotary_frequencies(rotary, head_dim)
        angles = tf.cast(positions, tf.float32)[:, None, None] * frequencies
        cosines, sines = tf.cos(angles), tf.sin(angles)
        return cls(tf.concat([cosines, cosines], 2), tf.concat([-sines, sines], 2))

    def apply(self, packed: tf.Tensor) -> tf.Tensor:
        """Rotate queries or keys [tokens, heads x head_dim]."""

        @custom_gradient
        def rotate(packed: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                return self._rotated(tf.ensure_shape(upstream, packed.shape), -self.signed_sines)

            return self._rotated(packed, self.signed_sines), gradient

        return rotate(packed)

    def _rotated(self, packed: tf.Tensor, signed_sines: tf.Tensor) -> tf.Tensor:
        width, head_dim = packed.shape[1], self.cosines.shape[2]
        by_head = [-1, width // head_dim, head_dim]
        partners = tf.reverse(tf.reshape(packed, [-1, 2, head_dim // 2]), [1])
        rotated = tf.reshape(packed, by_head) * self.cosines
        rotated += tf.reshape(partners, by_head) * signed_sines
        return tf.reshape(rotated, [-1, width])


def relative_buckets(
    distances: tf.Tensor, architecture: Architecture, *, is_causal: bool
) -> tf.Tensor:
    """Return T5's bucket for each distance from query to key: exact nearby, then logarithmic."""
    reach = architecture.relative_max_distance
    count = architecture.relative_buckets if is_causal else architecture.relative_buckets // 2
    exact = count // 2
    signed = np.arange(-reach, reach + 1)
    gaps = np.maximum(-signed, 0) if is_causal else np.abs(signed)
    # In float32, since the checkpoints were trained with its rounding at the buckets' edges.
    ratios = np.maximum(gaps, 1).astype(np.float32) / exact
    far = exact + (np.log(ratios) / math.log(reach / exact) * (count - exact)).astype(np.int32)
    buckets = np.where(gaps < exact, gaps, np.minimum(far, count - 1))
    if not is_causal:
        buckets += count * (signed > 0)
    return tf.gather(buckets.astype(np.int32), tf.clip_by_value(distances, -reach, reach) + reach)
