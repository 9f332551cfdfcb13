"""One output, piece by piece as it is written."""

import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.errors import InputError
from tfseqgen.generation.generate_function import SETTINGS, GenerateFunction
from tfseqgen.generation.request import Request
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.samplers.sampler import SinglePathSampler
from tfseqgen.tokenizers.column import warn_of_cuts

_IDS = tf.TensorSpec([None, None], tf.int32)
_SCALAR = tf.TensorSpec([], tf.int32)


class StepGraphs:
    """A generate function's search as two graphs, so that Python can run its loop."""

    def __init__(self, function: GenerateFunction) -> None:
        if not isinstance(function.sampler, SinglePathSampler):
            raise InputError(
                "a beam has no output until its search ends: stream greedily, or sample"
            )
        self._function = function
        self.start = compiled(self._start, _IDS, _IDS, _SCALAR)

    @functools.cached_property
    def advance(self) -> Any:
        state = tf.nest.map_structure(_spec, self.start.get_concrete_function().structured_outputs)
        tokens, keys = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
        return compiled(self._advance, tokens, _SCALAR, state, keys, SETTINGS)

    @without_gradients()
    def _start(self, source_ids: tf.Tensor, prefixes: tf.Tensor, domain: tf.Tensor) -> Any:
        function = self._function
        condition = function.condition(source_ids, domain)
        return function.model.start_decoding(condition, prefixes, function.rules)

    @without_gradients()
    def _advance(
        self,
        tokens: tf.Tensor,
        position: tf.Tensor,
        state: Any,
        keys: tf.Tensor,
        settings: tf.Tensor,
    ) -> tuple[tf.Tensor, Any]:
        function = self._function
        step = function.model.decoding_step(state, function.rules, function.max_length)
        log_probs, state = step(tokens, position, state)
        sampler: Any = function.sampler_with(settings)
        return sampler.choose(log_probs, keys, position), state


def stream(request: Request, graphs: StepGraphs, text: str) -> Iterator[str]:
    """Yield pieces that join to what `request.answer([text])` gives."""
    function, texts, keys = request.function, tf.constant([text]), request.keys([text])
    preprocessor = function.preprocessor
    source_ids, prefixes, lengths = preprocessor.read(preprocessor.feed([text]))
    warn_of_cuts("inputs", lengths.numpy(), function.model.max_source_length)
    forced = function.forced_ids(prefixes).to_tensor()
    state = graphs.start(source_ids.to_tensor(), forced, request.domain)
    tokens = tf.constant([START_ID])
    ids: list[int] = []
    written = sent = ""
    for position in range(function.max_length):
        tokens, state = graphs.advance(tokens, position, state, keys, request.settings)
        ids.append(int(tokens[0]))
        earlier = written.rstrip("\ufffd")
        written = (
            function.write(preprocessor, texts, prefixes, tf.constant([ids]))[0, 0].numpy().decode()
        )
        if ids[-1] == END_ID:
            break
        # The next token may yet complete a character or a stop string, or remove a space.
        settled = earlier if written.startswith(earlier) else ""
        if function.stop is not None:
            settled = settled[: max(len(settled) - function.stop.longest + 1, 0)]
        if len(settled := settled.rstrip()) > len(sent):
            yield settled[len(sent) :]
            sent = settled
    if len(written) > len(sent):
        yield written[len(sent) :]


def _spec(tensor: tf.Tensor) -> tf.TensorSpec:
    """Any size may change from step to step, but the width of a state."""
    shape = [None] * tensor.shape.rank
    if tensor.dtype.is_floating and len(shape) > 1:
        shape[-1] = tensor.shape[-1] or None
    return tf.TensorSpec(shape, tensor.dtype)
