"""Activations without their padding."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.ops.gradients import custom_gradient
from tfseqgen.ops.rows import take_rows
from tfseqgen.ops.softmax import MASKED


class Packing:
    """Moves between padded [batch, time, width] and packed [tokens, width] activations.

    Dense layers see only real tokens. Attention alone needs the padded form, and one gather both
    restores that and splits the heads, which is quicker on a CPU than a transpose.
    """

    def __init__(self, mask: tf.Tensor) -> None:
        self.mask = mask
        self._time = tf.shape(mask)[1]
        flat = tf.reshape(mask, [-1])
        self._slots = tf.cast(tf.where(flat)[:, 0], tf.int32)
        # Padding borrows the row before it; masks keep it from having any effect.
        rows = tf.maximum(tf.cumsum(tf.cast(flat, tf.int32)) - 1, 0)
        self._rows = tf.reshape(rows, tf.shape(mask))

    @classmethod
    def of(cls, inputs: tf.Tensor, mask: tf.Tensor | None) -> "Packing":
        return cls(tf.ones(tf.shape(inputs)[:2], tf.bool) if mask is None else mask)

    def pack(self, padded: tf.Tensor) -> tf.Tensor:
        return take_rows(tf.reshape(padded, [-1, *padded.shape[2:]]), self._slots)

    def unpack(self, packed: tf.Tensor) -> tf.Tensor:
        """Return packed activations in their padded form, with zeros on the padding."""
        rest = packed.shape[1:].as_list()
        flat = tf.scatter_nd(self._slots[:, None], packed, [tf.size(self.mask), *rest])
        return tf.reshape(flat, [tf.shape(self.mask)[0], self._time, *rest])

    def split_heads(self, packed: tf.Tensor, heads: int) -> tf.Tensor:
        """Turn [tokens, width] into [batch, heads, time, width / heads]."""
        rows = self._rows[:, None, :] * heads + tf.range(heads)[:, None]
        head_dim = packed.shape[-1] // heads

        @custom_gradient
        def split(packed: tf.Tensor) -> tuple[tf.Tensor, Callable]:
            # Padding gets no gradient, so gathering back will do, and is quicker than summing.
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                return self.merge_heads(tf.ensure_shape(upstream, [None, heads, None, head_dim]))

            return tf.gather(tf.reshape(packed, [-1, head_dim]), rows), gradient

        return split(packed)

    def merge_heads(self, padded: tf.Tensor) -> tf.Tensor:
        """Undo `split_heads`."""
        heads, head_dim = padded.shape[1], padded.shape[3]
        first = self._slots // self._time * heads * self._time + self._slots % self._time
        rows = first[:, None] + tf.range(heads) * self._time
        return tf.reshape(
            tf.gather(tf.reshape(padded, [-1, head_dim]), rows), [-1, heads * head_dim]
        )

    def key_bias(self) -> tf.Tensor:
        """Return the bias that hides padding from attention, [batch, 1, 1, time]."""
        return tf.where(self.mask, 0.0, MASKED)[:, None, None, :]


def pack_memory(
    memory: tf.Tensor | None, mask: tf.Tensor | None, *, is_read: bool
) -> tuple[tf.Tensor, Packing] | None:
    """Pack the memory [batch, source, width] of a decoder, which has one only if it `is_read`."""
    if is_read != (memory is not None):
        need = "needs a" if is_read else "takes no"
        raise InputError(f"a decoder with reads_memory={is_read} {need} memory")
    if memory is None:
        return None
    packing = Packing.of(memory, mask)
    return packing.pack(memory), packing
