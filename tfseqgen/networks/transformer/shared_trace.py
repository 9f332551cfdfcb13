"""One traced function for all the blocks of a deep stack, with a block's weights as its arguments.

Tracing each block anew would take most of the time to a first answer or a first step. Where frozen
weights are held in bfloat16 to save memory, the function's gradient runs the block again (Chen et
al., 2016), so that training keeps only each block's input.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.networks.packing import Packing
from tfseqgen.networks.transformer.attention import Context, KeysAndValues
from tfseqgen.networks.transformer.block import Block
from tfseqgen.networks.transformer.modules import Mode
from tfseqgen.ops.gradients import custom_gradient, gradients_are_wanted, without_gradients


class _Varying(NamedTuple):
    """The arguments that a gradient flows to. One that a pass lacks is an empty tuple."""

    hidden: tf.Tensor
    past: Any
    memory: Any
    bias: Any  # It may hold learned relative positions.
    weights: list[tf.Tensor]


class _Fixed(NamedTuple):
    weights: list[tf.Tensor]
    mask: Any
    rotation: Any
    memory_bias: Any


class SharedTrace:
    """Stands in for `Block.transform` in a pass with no dropout."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._first = blocks[0]
        self._weights = {block.key: block.weights for block in blocks}
        self._traces: dict[str, _Trace] = {}

    def transform(
        self,
        block: Block,
        hidden: tf.Tensor,
        past: KeysAndValues | None,
        memory: KeysAndValues | None,
        context: Context,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        adapters = _adapters_of(block, context.mode)
        weights = [*self._weights[block.key], *_weights_of(adapters)]
        are_trained = [weight.trainable for weight in weights]
        trained, frozen = _split(weights, are_trained)
        bias = () if context.bias is None else context.bias
        varying = _Varying(hidden, past or (), memory or (), bias, _read(trained))
        mask = context.packing and context.packing.mask
        parts = mask, context.rotation, context.memory_bias
        fixed = _Fixed(_read(frozen), *(() if x is None else x for x in parts))
        sizes = [(*adapter.down.shape, adapter.scale) for adapter in adapters]
        kind = repr((sizes, are_trained, [len(tf.nest.flatten(x)) for x in (*varying, *fixed)]))
        if kind not in self._traces:
            self._traces[kind] = _Trace(self._first, context.mode, are_trained, varying, fixed)
        return self._traces[kind].run(varying, fixed)


class _Trace:
    """The first block's computation and its gradient, for one form of the arguments."""

    def __init__(
        self, block: Block, mode: Mode, are_trained: list[bool], varying: _Varying, fixed: _Fixed
    ) -> None:
        self._block = block
        self._adapters = _adapters_of(block, mode)
        trained, frozen = _split([*block.weights, *_weights_of(self._adapters)], are_trained)
        self._variables = [*trained, *frozen]
        self._specs = _specs(block, varying, fixed)

    def run(self, varying: _Varying, fixed: _Fixed) -> tuple[tf.Tensor, KeysAndValues]:
        if not tf.executing_eagerly():  # A sampler's loop forgets the sizes of its state.
            varying, fixed = tf.nest.map_structure(_as_specified, (varying, fixed), self._specs)
        if not gradients_are_wanted():
            outputs = self._forward(varying, fixed)
        elif self._block.architecture.kernel_dtype == "float32":
            outputs = self._differentiable(varying, fixed)
        else:
            outputs = self._with_recomputed_gradient(varying, fixed)
        hidden, keys, values = outputs
        return hidden, KeysAndValues(keys, values)

    def _with_recomputed_gradient(self, varying: _Varying, fixed: _Fixed) -> list[tf.Tensor]:
        @custom_gradient
        def transform(*flat: tf.Tensor) -> tuple[list[tf.Tensor], Callable]:
            inputs = tf.nest.pack_sequence_as(varying, list(flat)), fixed
            # Or a tape would have the function keep all that it makes.
            inputs = tf.nest.map_structure(tf.stop_gradient, inputs)

            def gradient(*upstream: tf.Tensor) -> list[tf.Tensor]:
                return self._backward(*inputs, list(upstream))

            return self._forward(*inputs), gradient

        return transform(*tf.nest.flatten(varying))

    @functools.cached_property
    def _forward(self) -> Any:
        with without_gradients():
            return _traced(self._transform, *self._specs)

    @functools.cached_property
    def _differentiable(self) -> Any:
        def transform(varying: _Varying, fixed: _Fixed) -> list[tf.Tensor]:
            # A function's gradient is never pruned, so it must leave out what nobody needs.
            return self._transform(varying, tf.nest.map_structure(tf.stop_gradient, fixed))

        return _traced(transform, *self._specs)

    @functools.cached_property
    def _backward(self) -> Any:
        def gradients(varying: _Varying, fixed: _Fixed, upstream: list) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(inputs := tf.nest.flatten(varying))
                outputs = self._transform(varying, fixed)
            return tape.gradient(outputs, inputs, upstream)

        upstream = [tf.TensorSpec(x.shape) for x in self._forward.structured_outputs]
        return _traced(gradients, *self._specs, upstream)

    def _transform(self, varying: _Varying, fixed: _Fixed) -> list[tf.Tensor]:
        parts = varying.bias, *fixed[1:]
        bias, mask, rotation, memory_bias = (x if tf.nest.flatten(x) else None for x in parts)
        mode = Mode(adapters={adapter.key: adapter for adapter in self._adapters})
        packing = None if mask is None else Packing(mask)
        context = Context(mode, packing, bias, rotation, memory_bias)
        values = zip(self._variables, [*varying.weights, *fixed.weights], strict=True)
        with keras.StatelessScope(list(values)):
            states = varying.past or None, varying.memory or None
            hidden, cache = self._block.transform(varying.hidden, *states, context)
        return [hidden, *cache]


def _traced(function: Callable, *specs: Any) -> Any:
    # Were it inlined, the optimiser would work on every copy, and merge the two passes again.
    attributes = {"_noinline": True}
    traced = tf.function(
        functools.partial(function), autograph=False, experimental_attributes=attributes
    )
    return traced.get_concrete_function(*specs)


def _specs(block: Block, varying: _Varying, fixed: _Fixed) -> tuple[_Varying, _Fixed]:
    """Return the arguments' specs, with every size that can differ between calls left open."""
    architecture = block.architecture

    def like(part: Any, shape: list[int | None] | None = None) -> Any:
        return tf.nest.map_structure(lambda x: tf.TensorSpec(shape or x.shape, x.dtype), part)

    of_heads = [None, architecture.num_key_value_heads, None, architecture.head_dim]
    of_scores: list[int | None] = [None] * 4
    return (
        _Varying(
            like(varying.hidden, [None, architecture.width]),
            like(varying.past, of_heads),
            like(varying.memory, of_heads),
            like(varying.bias, of_scores),
            like(varying.weights),
        ),
        _Fixed(
            like(fixed.weights),
            like(fixed.mask, [None, None]),
            like(fixed.rotation, [None, 1, architecture.head_dim]),
            like(fixed.memory_bias, of_scores),
        ),
    )


def _as_specified(tensor: tf.Tensor, spec: tf.TensorSpec) -> tf.Tensor:
    return tensor if tensor.shape.is_subtype_of(spec.shape) else tf.ensure_shape(tensor, spec.shape)


def _adapters_of(block: Block, mode: Mode) -> list[Any]:
    return [adapter for key, adapter in mode.adapters.items() if key.startswith(f"{block.key}.")]


def _weights_of(adapters: list[Any]) -> list[keras.Variable]:
    return [weight for adapter in adapters for weight in (adapter.down, adapter.up)]


def _split(weights: list[keras.Variable], are_trained: list[bool]) -> tuple[list, list]:
    pairs = list(zip(weights, are_trained, strict=True))
    return [x for x, is_trained in pairs if is_trained], [
        x for x, is_trained in pairs if not is_trained
    ]


def _read(variables: list[keras.Variable]) -> list[tf.Tensor]:
    return [tf.convert_to_tensor(variable) for variable in variables]
