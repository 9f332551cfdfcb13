"""Text in, text out, as one graph. `generate` calls it and `export` saves it."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.keys import mix_keys
from tfseqgen.samplers import Sampler
from tfseqgen.text.batching import warn_of_cuts
from tfseqgen.text.tokenizer import chunks

_OUTPUTS_PER_CALL = 4096  # Python gets control back between calls, so Ctrl-C works.
_TOKENS_PER_BATCH = 4096
_CACHED_GRAPHS = 16


class Generation(NamedTuple):
    """An output and the model's log P(output | input), whichever sampler chose it."""

    text: str
    log_prob: float


class GenerateFunction:
    """A model's generation graph for one sampler."""

    shortest_cost = 16  # In tokens: what the shortest input counts for in a batch.

    def __init__(self, model: keras.Model, sampler: Sampler, max_length: int) -> None:
        self.model = model
        self.sampler = sampler
        self.max_length = max_length
        self.graph = self.make_graph()

    def make_graph(self) -> tf.types.experimental.PolymorphicFunction:
        signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)]
        return compiled(self._from_texts, *signature, tf.TensorSpec([], tf.int32))

    def answer(self, texts: Sequence[str], keys: tf.Tensor, domain: int) -> tuple:
        """Outputs and log-probabilities [texts, n_best], and the inputs' lengths before any cut."""
        outputs, log_probs, lengths = self.graph(tf.constant(texts, tf.string), keys, domain)
        decoded = [[output.decode() for output in n_best] for n_best in outputs.numpy()]
        return decoded, log_probs.numpy(), lengths.numpy()

    def sampler_for(self, condition: Condition) -> Sampler:
        return self.sampler

    def run(
        self, texts: Sequence[str], domain: int, batch_size: int | None = None
    ) -> Iterator[list[Generation]]:
        size = math.ceil(_OUTPUTS_PER_CALL / self.sampler.n_best)
        if batch_size is not None:
            size = min(size, require_count("batch_size", batch_size))
        seed = getattr(self.sampler, "seed", None)
        hashes = tf.concat([tf.zeros([0], tf.int64), *map(text_hashes, chunks(texts))], axis=0)
        keys = row_keys(hashes, random.getrandbits(62) if seed is None else seed)
        return self._call_by_call(texts, keys, domain, size)

    def exported_keys(self, hashes: tf.Tensor) -> tf.Tensor:
        """For a SavedModel, which draws a seed in each call unless the sampler has one."""
        seed = getattr(self.sampler, "seed", None)
        if seed is None:
            seed = tf.random.uniform([], 0, 2**62, tf.int64)
        return row_keys(hashes, seed)

    def _call_by_call(
        self, texts: Sequence[str], keys: tf.Tensor, domain: int, size: int
    ) -> Iterator[list[Generation]]:
        lengths = np.zeros(len(texts), np.int32)
        for start in range(0, len(texts), size):
            rows = slice(start, start + size)
            outputs, log_probs, lengths[rows] = self.answer(list(texts[rows]), keys[rows], domain)
            for n_best, scores in zip(outputs, log_probs.tolist(), strict=True):
                found = map(Generation, n_best, scores)
                yield [output for output in found if output.log_prob != -np.inf]
        warn_of_cuts("inputs", lengths, self.model.max_source_length)

    @without_gradients()
    def _from_texts(self, texts: tf.Tensor, keys: tf.Tensor, domain: tf.Tensor) -> tuple:
        source_ids, prefixes, lengths = self.model.read_inputs(texts)
        ids, log_probs = self.search(source_ids, prefixes, lengths, keys, domain)
        n_best = self.sampler.n_best
        outputs = self.model.write_outputs(
            tf.repeat(texts, n_best), tf.repeat(prefixes.to_tensor(), n_best, axis=0), ids
        )
        return tf.reshape(outputs, [-1, n_best]), log_probs, lengths

    def search(
        self,
        source_ids: tf.RaggedTensor,
        prefixes: tf.RaggedTensor,
        lengths: tf.Tensor,
        keys: tf.Tensor,
        domain: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Ids [inputs x n_best, max_length] and log-probabilities [inputs, n_best]."""
        costs = tf.minimum(lengths, self.model.max_source_length)
        batches = _group(costs, self.shortest_cost, self.sampler.rows_per_input)
        n_best = self.sampler.n_best

        def search_batch(index: tf.Tensor, *arrays: tf.TensorArray) -> tuple:
            rows = batches[index]
            condition = Condition(tf.size(rows))
            if self.model.is_conditional:
                domains = tf.fill(tf.shape(rows), domain) if self.model.domains else None
                condition = Condition.of(tf.gather(source_ids, rows).to_tensor(), domains)
            found = self.model.sample_ids(
                condition,
                self.sampler_for(condition),
                tf.gather(keys, rows),
                prefixes=tf.gather(prefixes, rows).to_tensor(),
                max_length=self.max_length,
            )
            parts = zip(arrays, found, strict=True)
            return index + 1, *(array.write(index, tf.reshape(x, [-1])) for array, x in parts)

        count = tf.cast(batches.nrows(), tf.int32)
        empty = [
            tf.TensorArray(dtype, count, infer_shape=False, element_shape=[None])
            for dtype in (tf.int32, tf.float32)
        ]
        # Batches run side by side only if the loop touches no variable and no table.
        with keras.StatelessScope([(x, tf.identity(x.value)) for x in self.model.weights]):
            _, ids, log_probs = tf.while_loop(
                lambda index, *_: index < count, search_batch, (0, *empty), parallel_iterations=2
            )
        order = tf.math.invert_permutation(batches.values)
        ids = tf.gather(tf.reshape(ids.concat(), [-1, n_best * self.max_length]), order)
        log_probs = tf.gather(tf.reshape(log_probs.concat(), [-1, n_best]), order)
        return tf.reshape(ids, [-1, self.max_length]), log_probs


class GenerateFunctions:
    """The graphs that a model has built. Samplers that differ only in their seed share one."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._cache: dict[tuple, Any] = {}

    def get(self, sampler: Sampler | None, max_length: int | None) -> Any:
        sampler = self._model.default_sampler if sampler is None else sampler
        if not isinstance(sampler, Sampler):
            raise InputError(f"sampler must be one such as samplers.Beam(), not {sampler!r}")
        limit = self._model.max_length
        if max_length is not None and require_count("max_length", max_length) > limit:
            raise InputError(f"max_length is {max_length}, but the model's own limit is {limit}")
        settings = {name: value for name, value in vars(sampler).items() if name != "seed"}
        max_length = max_length or limit
        key = (type(sampler), repr(settings), max_length, self._model.is_conditional)
        function = self._cache.pop(key, None)
        if function is None:
            function = self._model.generate_function_type(self._model, sampler, max_length)
        function.sampler = sampler
        self._cache[key] = function  # As the newest.
        if len(self._cache) > _CACHED_GRAPHS:
            del self._cache[next(iter(self._cache))]
        return function


def text_hashes(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**62)


def row_keys(hashes: tf.Tensor, seed: tf.Tensor | int) -> tf.Tensor:
    """A key from each text and how often it has come before, so the others' order has no effect."""
    _, kinds, counts = tf.unique_with_counts(hashes)
    rank = tf.math.invert_permutation(tf.argsort(kinds, stable=True))
    occurrence = rank - tf.gather(tf.cumsum(counts, exclusive=True), kinds)
    return mix_keys(hashes, occurrence, tf.cast(seed, tf.int64))


def _group(lengths: tf.Tensor, shortest_cost: int, rows_per_input: int) -> tf.RaggedTensor:
    """The row numbers of each batch. Long inputs never share one with short inputs."""
    order = tf.argsort(lengths, stable=True)
    costs = tf.maximum(tf.gather(lengths, order), shortest_cost)
    batch = (tf.cumsum(costs * rows_per_input) - 1) // _TOKENS_PER_BATCH + costs // 64
    return tf.RaggedTensor.from_row_lengths(order, tf.unique_with_counts(batch)[2], validate=False)
