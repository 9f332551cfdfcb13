"""One layer of a stack. It works on packed tokens [tokens, width], with no padding."""

import keras
import tensorflow as tf

from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.transformer.activations import ACTIVATIONS
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.attention import Attention, Context, KeysAndValues
from tfseqgen.networks.transformer.modules import Linear, Mode, Norm, standardize
from tfseqgen.ops.gradients import add_alike


class FeedForward(keras.layers.Layer):
    def __init__(self, key: str, architecture: Architecture) -> None:
        super().__init__(name=key.replace(".", "_"))
        width, inner = architecture.width, architecture.feed_forward_width

        def linear(name: str, shape: tuple[int, int], gain: float = 1.0) -> Linear:
            has_bias = architecture.has_feed_forward_bias
            return Linear(f"{key}.{name}", shape, architecture, has_bias=has_bias, gain=gain)

        self.activation = ACTIVATIONS[architecture.activation]
        self.gate = linear("gate", (width, inner)) if architecture.is_gated else None
        self.up_projection = linear("up_projection", (width, inner))
        self.down_projection = linear("down_projection", (inner, width), gain=0.5)
        self.dropout = ByteDropout(architecture.activation_dropout)
        self.built = True

    def transform(self, inputs: tf.Tensor, mode: Mode) -> tf.Tensor:
        inner = self.up_projection.project(inputs, mode)
        if self.gate is None:
            inner = self.activation(inner)
        else:
            inner *= self.activation(self.gate.project(inputs, mode))
        return self.down_projection.project(self.dropout.call(inner, mode.training), mode)


class Block(keras.layers.Layer):
    """Self-attention, attention to a memory if it reads one, and a feed-forward network."""

    def __init__(self, key: str, architecture: Architecture, *, reads_memory: bool) -> None:
        super().__init__(name=key.replace(".", "_"))

        def norm(name: str) -> Norm | None:
            is_learned = architecture.has_block_norm_weights
            return Norm(f"{key}.{name}", architecture) if is_learned else None

        self.key = key
        self.architecture = architecture
        self.attention = Attention(f"{key}.attention", architecture)
        self.attention_norm = norm("attention_norm")
        if reads_memory:
            self.cross_attention = Attention(f"{key}.cross_attention", architecture)
            self.cross_attention_norm = norm("cross_attention_norm")
        self.feed_forward = FeedForward(f"{key}.feed_forward", architecture)
        self.feed_forward_norm = norm("feed_forward_norm")
        if architecture.has_update_norms:
            self.attention_update_norm = Norm(f"{key}.attention_update_norm", architecture)
            self.feed_forward_update_norm = Norm(f"{key}.feed_forward_update_norm", architecture)
        self.dropout = ByteDropout(architecture.dropout)
        self.built = True

    def transform(
        self,
        hidden: tf.Tensor,
        past: KeysAndValues | None,
        memory: KeysAndValues | None,
        context: Context,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Return the outputs, and the keys and values of `past` and `hidden` together."""
        mode = context.mode
        inputs = self._sublayer_input(hidden, self.attention_norm)
        update, cache = self.attention.attend_to_self(inputs, past, context)
        if self.architecture.has_update_norms:
            update = self.attention_update_norm.normalize(update)
        hidden = self._add_update(hidden, update, self.attention_norm, mode)
        if memory is not None:
            inputs = self._sublayer_input(hidden, self.cross_attention_norm)
            update = self.cross_attention.attend_to_memory(inputs, memory, context)
            hidden = self._add_update(hidden, update, self.cross_attention_norm, mode)
        inputs = self._sublayer_input(hidden, self.feed_forward_norm)
        update = self.feed_forward.transform(inputs, mode)
        if self.architecture.has_update_norms:
            update = self.feed_forward_update_norm.normalize(update)
        return self._add_update(hidden, update, self.feed_forward_norm, mode), cache

    def _sublayer_input(self, hidden: tf.Tensor, norm: Norm | None) -> tf.Tensor:
        return self._normalize(hidden, norm) if self.architecture.is_pre_norm else hidden

    def _add_update(
        self, hidden: tf.Tensor, update: tf.Tensor, norm: Norm | None, mode: Mode
    ) -> tf.Tensor:
        summed = add_alike(hidden, self.dropout.call(update, mode.training))
        return summed if self.architecture.is_pre_norm else self._normalize(summed, norm)

    def _normalize(self, hidden: tf.Tensor, norm: Norm | None) -> tf.Tensor:
        return standardize(hidden, self.architecture) if norm is None else norm.normalize(hidden)
