from __future__ import annotations

from tfseqgen.ops.deferred import tf
from tfseqgen.samplers.blocks import top_k
from tfseqgen.samplers.sampler import SinglePathSampler


class Greedy(SinglePathSampler):
    """Takes the likeliest token at every step."""

    def choose(self, log_probs: tf.Tensor, keys: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        _, tokens = top_k(log_probs, 1)
        return tokens[:, 0]
