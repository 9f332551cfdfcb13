"""Text in, text out, as one graph. `generate` calls it and `export` saves it."""

import random
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.engine.graphs import compiled
from tfseqgen.errors import InputError, require_count
from tfseqgen.losses.gradients import without_gradients
from tfseqgen.samplers import Sampler
from tfseqgen.samplers.random import mix_keys
from tfseqgen.text.batching import addressed, warn_of_cuts

if TYPE_CHECKING:
    from tfseqgen.models.generator import Generator

_TEXTS_A_CALL = 4096  # Python gets control back between calls, so Ctrl-C works.
_TOKENS_A_BATCH = 4096
_SHORTEST_COST = 16
_CACHED_GRAPHS = 16


class Generation(NamedTuple):
    """An output and the model's log P(output | input), whichever sampler chose it."""

    text: str
    log_prob: float


class Writer:
    """A model's generation graph for one sampler."""

    def __init__(self, model: "Generator", sampler: Sampler, max_length: int) -> None:
        self.model, self.sampler, self.max_length = model, sampler, max_length
        signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)]
        self.graph = compiled(self._in_batches, *signature, tf.TensorSpec([], tf.int32))

    def write(self, texts: list[str], domain: int) -> list[list[Generation]]:
        seed = getattr(self.sampler, "seed", None)
        tensor = tf.constant(texts, tf.string)
        keys = row_keys(tensor, random.getrandbits(62) if seed is None else seed)
        found, lengths = [], [np.zeros(0, np.int64)]
        for start in range(0, len(texts), _TEXTS_A_CALL):
            rows = slice(start, start + _TEXTS_A_CALL)
            outputs, log_probs, input_lengths = self.graph(tensor[rows], keys[rows], domain)
            lengths.append(input_lengths.numpy())
            found += [
                [Generation(text.decode(), score) for text, score in row if score != -np.inf]
                for row in map(zip, outputs.numpy(), log_probs.numpy().tolist())
            ]
        warn_of_cuts("inputs", np.concatenate(lengths), self.model.max_length)
        return found

    @without_gradients()
    def _in_batches(self, texts: tf.Tensor, keys: tf.Tensor, domain: tf.Tensor) -> tuple:
        """Outputs and log-probabilities [texts, n_best], and the inputs' lengths before any cut."""
        source_ids, prefixes, lengths = self.model.read_inputs(texts)
        batches = _group(tf.minimum(lengths, self.model.max_length), self.sampler.rows_per_input)
        n_best = self.sampler.n_best

        def write_batch(index: tf.Tensor) -> tuple[tf.RaggedTensor, ...]:
            rows = batches[index]
            prefix_ids = tf.gather(prefixes, rows).to_tensor()
            sources = tf.gather(source_ids, rows).to_tensor()
            ids, log_probs = self.model.sample_ids(
                addressed(sources, domain) if self.model.domains else sources,
                self.sampler,
                tf.gather(keys, rows),
                prefixes=prefix_ids,
                max_length=self.max_length,
            )
            outputs = self.model.write_outputs(
                tf.repeat(tf.gather(texts, rows), n_best),
                tf.repeat(prefix_ids, n_best, axis=0),
                tf.reshape(ids, [-1, self.max_length]),
            )
            return outputs, tf.reshape(log_probs, [-1])

        def advance(index: tf.Tensor, *arrays: tf.TensorArray) -> tuple:
            parts = zip(arrays, write_batch(index), strict=True)
            return index + 1, *(array.write(index, part) for array, part in parts)

        count = tf.cast(batches.nrows(), tf.int32)
        empty = [
            tf.TensorArray(dtype, count, infer_shape=False, element_shape=[None])
            for dtype in (tf.string, tf.float32)
        ]
        _, *filled = tf.while_loop(
            lambda index, *_: index < count, advance, (0, *empty), parallel_iterations=2
        )
        order = tf.math.invert_permutation(batches.values)
        outputs, log_probs = (tf.reshape(array.concat(), [-1, n_best]) for array in filled)
        return tf.gather(outputs, order), tf.gather(log_probs, order), lengths


class Writers:
    """The graphs that a model has built. Samplers that differ only in their seed share one."""

    def __init__(self, model: "Generator") -> None:
        self._model = model
        self._cache: dict[tuple, Writer] = {}

    def get(self, sampler: Sampler | None, max_length: int | None) -> Writer:
        sampler = self._model.default_sampler if sampler is None else sampler
        if not isinstance(sampler, Sampler):
            raise InputError(f"sampler must be one such as samplers.Beam(), not {sampler!r}")
        limit = self._model.max_length
        if max_length is not None and require_count("max_length", max_length) > limit:
            raise InputError(f"max_length is {max_length}, but the model's own limit is {limit}")
        settings = {name: value for name, value in vars(sampler).items() if name != "seed"}
        key = (type(sampler), repr(settings), max_length or limit)
        writer = self._cache.pop(key, None) or Writer(self._model, sampler, max_length or limit)
        writer.sampler = sampler
        self._cache[key] = writer
        if len(self._cache) > _CACHED_GRAPHS:
            del self._cache[next(iter(self._cache))]
        return writer


def row_keys(texts: tf.Tensor, seed: tf.Tensor | int) -> tf.Tensor:
    """A key from each text and how often it has come before, so the others' order has no effect."""
    _, kinds, counts = tf.unique_with_counts(texts)
    rank = tf.math.invert_permutation(tf.argsort(kinds, stable=True))
    occurrence = rank - tf.gather(tf.cumsum(counts, exclusive=True), kinds)
    return mix_keys(
        tf.strings.to_hash_bucket_fast(texts, 2**62), occurrence, tf.cast(seed, tf.int64)
    )


def _group(lengths: tf.Tensor, rows_per_input: int) -> tf.RaggedTensor:
    """The row numbers of each batch. Long inputs never share one with short inputs."""
    order = tf.argsort(lengths, stable=True)
    costs = tf.maximum(tf.gather(lengths, order), _SHORTEST_COST)
    batch = (tf.cumsum(costs * rows_per_input) - 1) // _TOKENS_A_BATCH + costs // 64
    return tf.RaggedTensor.from_row_lengths(order, tf.unique_with_counts(batch)[2], validate=False)
