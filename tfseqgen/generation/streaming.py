"""One output, piece by piece as it is written."""

import dataclasses
import functools
from collections.abc import Generator
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.data.sentences import Paragraph, gap_between
from tfseqgen.errors import InputError
from tfseqgen.generation.generate_function import SETTINGS, GenerateFunction
from tfseqgen.generation.outputs import FinishReason, Stream, warn_of_unfinished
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
        self.start = compiled(self._start, _IDS, _IDS, _SCALAR, function.copies_spec)

    @functools.cached_property
    def advance(self) -> Any:
        state = tf.nest.map_structure(_spec, self.start.get_concrete_function().structured_outputs)
        tokens, keys = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
        return compiled(self._advance, tokens, _SCALAR, state, keys, SETTINGS)

    @without_gradients()
    def _start(
        self, source_ids: tf.Tensor, prefixes: tf.Tensor, domain: tf.Tensor, copies: Any
    ) -> Any:
        function = self._function
        condition = function.condition(source_ids, domain)
        first = function.model.start_decoding(condition, prefixes, function.rules)
        return first if function.guide is None else function.guide.start(first, copies or None)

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
        step = function.model.decoding_step(
            state, function.rules, function.max_length, function.guide
        )
        log_probs, state = step(tokens, position, state)
        sampler: Any = function.sampler_with(settings)
        return sampler.choose(log_probs, keys, position), state


def stream(request: Request, graphs: StepGraphs, text: str) -> Stream:
    """Return pieces that join to what `request.answer([text])` gives."""
    preprocessor, paragraph = request.function.preprocessor, request.splitting.split(text)
    length = preprocessor.read(preprocessor.feed(paragraph.sentences)).lengths.numpy().max()
    warn_of_cuts("inputs", np.array([length]), preprocessor.max_source_length)
    pieces = _paragraph_pieces(request, graphs, paragraph)
    return Stream(pieces, input_truncated=bool(length > preprocessor.max_source_length))


def _paragraph_pieces(
    request: Request, graphs: StepGraphs, paragraph: Paragraph
) -> Generator[str, None, FinishReason]:
    keys, controls_each = request.keys(paragraph.sentences), request.splitting.controls_each
    before, last_gap, is_cut = "", paragraph.gaps[-1], False
    for index, text in enumerate(paragraph.sentences):
        has_prefix = index == 0 or controls_each
        sentence = _Sentence(request, graphs, text, keys[index : index + 1], has_prefix)
        gap, pieces = paragraph.gaps[index], sentence.pieces()
        first = next(pieces, "")
        if index > 0:
            gap = gap_between(before, gap, first)
        if gap or first:
            yield gap + first
        yield from pieces
        before, is_cut = sentence.written, is_cut or sentence.is_cut
        if sentence.met_stop and not controls_each:
            last_gap = ""
            break
    if last_gap:
        yield last_gap
    if is_cut:
        warn_of_unfinished(
            1, 1, 1, request.function.max_length, is_constrained=request.function.guide is not None
        )
    return "length" if is_cut else "stop"


@dataclasses.dataclass
class _Sentence:
    """One run of the decoder. The last three fields are set as `pieces` ends."""

    request: Request
    graphs: StepGraphs
    text: str
    keys: tf.Tensor
    has_prefix: bool
    written: str = ""
    is_cut: bool = False
    met_stop: bool = False

    def pieces(self) -> Generator[str, None, None]:
        request, function = self.request, self.request.function
        preprocessor = function.preprocessor
        feed = preprocessor.feed([self.text])
        texts, inputs = feed["text"], function.read(preprocessor, feed)
        forced = function.forced_ids(inputs.prefixes, tf.constant([self.has_prefix]))
        state = self.graphs.start(
            inputs.ids.to_tensor(), forced.to_tensor(), request.domain, inputs.copies
        )
        tokens = tf.constant([START_ID])
        ids: list[int] = []
        written = sent = ""
        for position in range(function.max_length):
            tokens, state = self.graphs.advance(
                tokens, position, state, self.keys, request.settings
            )
            ids.append(int(tokens[0]))
            earlier = written.rstrip("\ufffd")
            outputs = function.write(preprocessor, texts, inputs, forced, tf.constant([ids]))
            written = outputs[0, 0].numpy().decode()
            if ids[-1] == END_ID:
                break
            # The next token may yet complete a character or a stop string, or remove a space.
            settled = earlier if written.startswith(earlier) else ""
            if function.stop is not None:
                settled = settled[: max(len(settled) - function.stop.longest + 1, 0)]
            if len(settled := settled.rstrip()) > len(sent):
                yield settled[len(sent) :]
                sent = settled
        self.written = written
        self.is_cut, self.met_stop = map(bool, function.endings(inputs, forced, tf.constant([ids])))
        if len(written) > len(sent):
            yield written[len(sent) :]


def _spec(tensor: tf.Tensor) -> tf.TensorSpec:
    """Any size may change from step to step, but the width of a state."""
    shape = [None] * tensor.shape.rank
    if tensor.dtype.is_floating and len(shape) > 1:
        shape[-1] = tensor.shape[-1] or None
    return tf.TensorSpec(shape, tensor.dtype)
