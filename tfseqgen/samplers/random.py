from __future__ import annotations

import dataclasses
from typing import Any

from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.ops import device
from tfseqgen.ops.deferred import tf
from tfseqgen.ops.keys import mix_keys
from tfseqgen.samplers import blocks
from tfseqgen.samplers.options import TEMPERATURE
from tfseqgen.samplers.sampler import IMPOSSIBLE, Hypotheses, SinglePathSampler, Step


class Random(SinglePathSampler):
    """Draws each token from the model's distribution.

    Args:
        temperature: below 1 sharpens the distribution, above 1 flattens it.
        top_k: draw only from this many of the likeliest tokens.
        top_p: then only from the fewest likeliest tokens that hold this share of what is left.
        seed: with one, the same inputs always give the same outputs; without, each call differs.
    """

    tensor_settings = ("temperature", "top_p")

    def __init__(
        self,
        *,
        temperature: float = TEMPERATURE,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> None:
        if top_p is not None and not 0 < top_p <= 1:
            raise InputError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        self.temperature = require_positive("temperature", temperature)
        self.top_k = None if top_k is None else require_count("top_k", top_k)
        self.top_p = top_p
        self.seed = None if seed is None else require_count("seed", seed, minimum=0)

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        if not device.has_gpu() or type(self).choose is not Random.choose:
            return super().sample(step, state, keys, max_length)
        # The hash has no GPU kernel, so all of it is done before the loop.
        rows = tf.range(tf.size(keys))
        positions = tf.tile(tf.range(max_length), tf.shape(keys))
        uniforms = _uniforms(tf.repeat(keys, max_length), positions)
        return _Predrawn(self, uniforms).sample(step, state, rows * max_length, max_length)

    def choose(self, log_probs: tf.Tensor, keys: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        return self.draw(log_probs, _uniforms(keys, position))

    def draw(self, log_probs: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
        """Return the next token of each row, from two numbers in (0, 1] for each."""
        if self.top_k is None and self.top_p is None:
            return blocks.draw(self._weights(log_probs), uniforms)
        size = log_probs.shape[1]
        log_probs, tokens = blocks.top_k(log_probs, min(self.top_k or size, size))
        weights = self._weights(log_probs)
        if self.top_p is not None:
            share = self.top_p * tf.reduce_sum(weights, axis=1, keepdims=True)
            before = tf.cumsum(weights, axis=1, exclusive=True)
            is_needed = (before < share) | tf.equal(before, 0)  # The likeliest always is.
            weights = tf.where(is_needed, weights, 0.0)
        return tf.gather(tokens, blocks.draw(weights, uniforms), batch_dims=1)

    def _weights(self, log_probs: tf.Tensor) -> tf.Tensor:
        relative = log_probs - tf.reduce_max(log_probs, axis=1, keepdims=True)
        # Past these, float32 has only 0 and infinity, and the limit is long since reached.
        temperature = tf.clip_by_value(tf.cast(self.temperature, tf.float32), 1e-30, 1e30)
        return tf.where(log_probs > IMPOSSIBLE, tf.exp(relative / temperature), 0.0)


@dataclasses.dataclass(frozen=True)
class _Predrawn(SinglePathSampler):
    """Draws as its sampler does. A row's key is the place of its first uniforms."""

    sampler: Random
    uniforms: tf.Tensor

    def choose(self, log_probs: tf.Tensor, keys: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        return self.sampler.draw(log_probs, tf.gather(self.uniforms, keys + position))


def _uniforms(keys: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
    """Return two numbers in (0, 1] for each row, hashed from its key and the position."""
    bits = mix_keys(keys, position)[:, None] // [1, 2**32] % 2**24
    return tf.cast(bits + 1, tf.float32) / 2**24
