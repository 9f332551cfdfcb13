"""Text in, text out, as one graph. `generate` calls it and `export` saves it."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.constraints.constraint import Constraint
from tfseqgen.constraints.guide import Guide
from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.controls import ControlOptions, Controls
from tfseqgen.generation.paragraphs import Splitting
from tfseqgen.generation.preprocessors.preprocessor import Feed, Inputs
from tfseqgen.generation.token_model import TokenModel
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.keys import mix_keys
from tfseqgen.samplers import Beam, Hypotheses, Sampler
from tfseqgen.samplers.best_of import NEEDS_WHOLE_TEXTS, BestOf
from tfseqgen.samplers.rules import Written
from tfseqgen.tokenizers.token_texts import SourceTokens, TokenTexts

SETTINGS = tf.TensorSpec([None], tf.float32)
_ROWS = tf.TensorSpec([None], tf.int64)
_FLAGS = tf.TensorSpec([None], tf.bool)
_COPIES = SourceTokens(
    tf.TensorSpec([None, None], tf.int32),
    TokenTexts(*(tf.TensorSpec([None, None], x) for x in (tf.string, tf.bool, tf.bool))),
)
_DOMAIN = tf.TensorSpec([], tf.int32)
_TOKENS_PER_BATCH = 4096
_CACHED_GRAPHS = 16
_CACHED_GUIDES = 4


class Answers(NamedTuple):
    """The graph's result for a batch, as tensors or arrays. All but the last are [inputs, n_best].

    Attributes:
        is_cut: whether an output ended only because it reached `max_length`, or ended before it
            met its constraint.
        met_stop: whether it came to a stop string.
        input_lengths: in tokens, before any cut.
    """

    outputs: Any
    log_probs: Any
    is_cut: Any
    met_stop: Any
    input_lengths: Any


class GenerateFunction:
    """A model's generation graph for one kind of sampler and one set of controls."""

    def __init__(
        self,
        model: TokenModel,
        sampler: Sampler,
        max_length: int,
        controls: Controls,
        guide: Guide | None = None,
    ) -> None:
        self.model = model
        self.preprocessor = preprocessor = model.preprocessor
        self.sampler = sampler
        self.max_length = max_length
        self.prefix_ids = preprocessor.encode_prefix(controls.prefix) if controls.prefix else []
        least = len(self.prefix_ids) + (controls.min_length or 0)
        if least > max_length:
            raise InputError(
                f"the prefix and min_length need {least} tokens, and max_length is {max_length}"
            )
        self.guide = guide
        if guide is not None and self.prefix_ids:
            opening = guide.write(tf.constant([self.prefix_ids]), None)[0]
            if not guide.can_begin(opening):
                raise InputError(f"no valid output begins with the prefix {controls.prefix!r:.60}")
        self.rules = controls.added_to(preprocessor.rules, model.target_tokenizer)
        if self.rules is not None and isinstance(sampler, Beam):
            self.rules = dataclasses.replace(self.rules, penalizes_logits=False)
        self.stop = None if self.rules is None else self.rules.stop
        specs = preprocessor.feed_specs, _FLAGS, _ROWS, _DOMAIN, SETTINGS
        self.graph = compiled(self._from_feed, *specs)
        self._has_run = False
        self.step_graphs: Any = None  # Made by the first stream.

    def splitting(self, sentences: bool | None) -> Splitting:
        """Return how inputs are read. A constraint holds for a whole output, so they stay whole."""
        if self.guide is not None and sentences:
            raise InputError("sentences cannot go with a schema, a regex or choices")
        return Splitting.of(self.preprocessor, sentences if self.guide is None else False)

    def answer(
        self,
        texts: Sequence[str],
        has_prefix: np.ndarray,
        keys: tf.Tensor,
        domain: int,
        settings: tf.Tensor,
    ) -> Answers:
        """Answer texts. `has_prefix` marks those whose output begins with the user's prefix."""
        # One line alone is answered op by op in less time than it takes to build the graph.
        run = self._from_feed if len(texts) == 1 and not self._has_run else self.graph
        self._has_run = True
        feed = self.preprocessor.feed(texts)
        answers = run(feed, tf.constant(has_prefix), keys, domain, settings)
        return Answers(*(part.numpy() for part in answers))

    def read_search_write(
        self, text_ops: Any, feed: Feed, has_prefix: tf.Tensor, search: Callable[[Inputs], tuple]
    ) -> Answers:
        """Answer a feed, with the `read` and `write` of a preprocessor or of its stand-in."""
        inputs = self.read(text_ops, feed)
        forced = self.forced_ids(inputs.prefixes, has_prefix)
        ids, log_probs = search(inputs._replace(prefixes=forced))
        outputs = self.write(text_ops, feed["text"], inputs, forced, ids)
        return Answers(outputs, log_probs, *self.endings(inputs, forced, ids), inputs.lengths)

    def read(self, reader: Any, feed: Feed) -> Inputs:
        """Return the search's inputs, by a preprocessor's `read`."""
        inputs = self.constrained(reader.read(feed))
        if not self.copies_spec:
            return inputs
        return inputs._replace(copies=self.preprocessor.source_tokens(feed["text"], inputs.ids))

    def constrained(self, inputs: Inputs) -> Inputs:
        """Under a constraint, a blank input gets a valid output too, and not a blank one."""
        if self.guide is None or not self.preprocessor.is_conditional:
            return inputs
        return inputs._replace(prefixes=inputs.prefixes[:, :0])

    def write(
        self,
        writer: Any,
        texts: tf.Tensor,
        inputs: Inputs,
        forced: tf.RaggedTensor,
        ids: tf.Tensor,
    ) -> tf.Tensor:
        """Return the outputs [inputs, n_best] for the search's ids, by a preprocessor's `write`."""
        if self.guide is not None:
            return tf.reshape(self._guided_texts(inputs, ids), [-1, self.sampler.n_best])
        rows = tf.repeat(tf.range(tf.size(texts)), self.sampler.n_best)
        texts, padded_prefixes = (
            tf.gather(texts, rows),
            tf.gather(inputs.prefixes, rows).to_tensor(),
        )
        outputs = writer.write(texts, padded_prefixes, ids)
        if self.stop is not None:
            starts = writer.write(texts, padded_prefixes, tf.gather(forced, rows).to_tensor())
            outputs = self.stop.cut(outputs, tf.strings.length(starts))
            if self.preprocessor.normalizes_spaces:
                outputs = tf.strings.strip(outputs)
        return tf.reshape(outputs, [-1, self.sampler.n_best])

    def endings(
        self, inputs: Inputs, forced: tf.RaggedTensor, ids: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return `is_cut` and `met_stop` of `Answers`, for the search's ids."""
        n_best = self.sampler.n_best
        forces_end = self.rules is not None and self.rules.forces_end
        chosen = ids[:, : self.max_length - 1] if forces_end else ids
        is_end = tf.equal(chosen, END_ID)
        if (total := self.preprocessor.max_total_length) is not None:
            room = tf.repeat(total - inputs.ids.row_lengths(), n_best)
            is_end &= tf.sequence_mask(room, tf.shape(chosen)[1])  # Past that, the end is forced.
        has_ended = tf.reduce_any(is_end, axis=1)
        if self.guide is not None:
            has_ended &= self.guide.accepts(self._guided_texts(inputs, ids))
        met_stop = tf.zeros_like(has_ended)
        if self.stop is not None:
            written = Written(ids, tf.repeat(forced.to_tensor(), n_best, axis=0), tf.shape(ids)[1])
            met_stop = self.stop.are_in(written.free_tokens)
        is_spare = tf.equal(ids[:, 0], PADDING_ID)  # A place that a beam could not fill.
        is_cut = ~(has_ended | met_stop | is_spare)
        return tf.reshape(is_cut, [-1, n_best]), tf.reshape(met_stop, [-1, n_best])

    def forced_ids(self, prefixes: tf.RaggedTensor, has_prefix: tf.Tensor) -> tf.RaggedTensor:
        """Return each row's own prefix, followed by the user's in the rows that are marked."""
        if not self.prefix_ids:
            return prefixes
        marks = tf.cast(has_prefix, tf.int64)
        given = tf.RaggedTensor.from_row_lengths(
            tf.tile(self.prefix_ids, [tf.reduce_sum(marks)]),
            marks * len(self.prefix_ids),
            validate=False,
        )
        return tf.concat([prefixes, given], axis=1)

    def sampler_with(self, settings: tf.Tensor) -> Sampler:
        sampler = copy.copy(self.sampler)
        if self.guide is not None:
            sampler.ranks_cut_last = True
        for index, name in enumerate(tensor_settings(sampler)):
            setattr(sampler, name, settings[index])
        return sampler

    @property
    def copies_spec(self) -> Any:
        """The type of `Inputs.copies`."""
        is_used = self.guide is not None and self.preprocessor.has_source_tokens
        return _COPIES if is_used else ()

    def check_exportable(self) -> None:
        if self.guide is not None and self.guide.irregularity:
            raise InputError(
                f"a SavedModel holds a schema as a finite automaton, and none is built for "
                f"{self.guide.irregularity}: simplify the schema, or save the model and export it "
                "with schema=False (--no-schema)"
            )

    def exported_search(self) -> Callable[[Inputs, tf.Tensor, int], tuple[tf.Tensor, tf.Tensor]]:
        """Return `search` for a SavedModel: from inputs, their hashes and a domain.

        The signatures share its graph. It draws a seed in each call, unless the sampler has one.
        """
        self.check_exportable()
        ids = tf.RaggedTensorSpec([None, None], tf.int32, ragged_rank=1)
        specs = Inputs(ids, ids, _ROWS, self.copies_spec)
        graph = compiled(self.search, specs, _ROWS, _DOMAIN, SETTINGS)

        def search(inputs: Inputs, hashes: tf.Tensor, domain: int) -> tuple[tf.Tensor, tf.Tensor]:
            seed = getattr(self.sampler, "seed", None)
            if seed is None:
                # `tf.random.uniform` would store this process's seed, if it has one.
                low, high = tf.constant(0, tf.int64), tf.constant(2**62, tf.int64)
                scalar = tf.zeros([0], tf.int32)
                seed = tf.raw_ops.RandomUniformInt(shape=scalar, minval=low, maxval=high)
            return graph(inputs, row_keys(hashes, seed), domain, settings_of(self.sampler))

        return search

    @without_gradients()
    def _from_feed(
        self,
        feed: Feed,
        has_prefix: tf.Tensor,
        keys: tf.Tensor,
        domain: tf.Tensor,
        settings: tf.Tensor,
    ) -> Answers:
        search = functools.partial(self.search, keys=keys, domain=domain, settings=settings)
        return self.read_search_write(self.preprocessor, feed, has_prefix, search)

    def condition(self, source_ids: tf.Tensor, domain: tf.Tensor) -> Condition:
        rows = tf.shape(source_ids)[0]
        if not self.model.is_conditional:
            return Condition(rows)
        return Condition.of(source_ids, tf.fill([rows], domain) if self.model.domains else None)

    def search(
        self, inputs: Inputs, keys: tf.Tensor, domain: tf.Tensor, settings: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return ids [inputs x n_best, max_length] and log-probabilities [inputs, n_best]."""
        costs = tf.minimum(inputs.lengths, self.model.max_source_length)
        batches = _group(costs, self.preprocessor.shortest_cost, self.sampler.rows_per_input)
        sampler = self.sampler_with(settings)
        n_best = sampler.n_best

        def search_batch(index: tf.Tensor, *arrays: tf.TensorArray) -> tuple:
            rows = batches[index]
            condition = self.condition(tf.gather(inputs.ids, rows).to_tensor(), domain)
            its_prefixes = tf.gather(inputs.prefixes, rows).to_tensor()
            hypotheses = self.model.sample_ids(
                condition,
                sampler,
                tf.gather(keys, rows),
                prefixes=its_prefixes,
                max_length=self.max_length,
                rules=self.rules,
                guide=self.guide,
                copies=tf.nest.map_structure(lambda x: tf.gather(x, rows), inputs.copies) or None,
            )
            if self.rules is not None and self.rules.repetition_penalty != 1:
                hypotheses = self._scored_again(hypotheses, condition, its_prefixes)
            parts = zip(arrays, hypotheses, strict=True)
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

    def _guided_texts(self, inputs: Inputs, ids: tf.Tensor) -> tf.Tensor:
        assert self.guide is not None
        n_best = self.sampler.n_best
        copies = tf.nest.map_structure(lambda x: tf.repeat(x, n_best, axis=0), inputs.copies)
        return self.guide.write(ids, copies or None)

    def _scored_again(
        self, hypotheses: Hypotheses, condition: Condition, prefixes: tf.Tensor
    ) -> Hypotheses:
        """A penalty steers the search, but what is reported is the model's own log-probability."""
        n_best = self.sampler.n_best
        ids = tf.reshape(hypotheses.ids, [-1, self.max_length])
        length = tf.maximum(tf.reduce_max(tf.math.count_nonzero(ids, 1, dtype=tf.int32)), 1)
        ids = ids[:, :length]
        log_probs = self.model.token_log_probs(condition.repeated(n_best), ids)
        if self.stop is not None:
            written = Written(ids, tf.repeat(prefixes, n_best, axis=0), length)
            is_free = self.stop.are_in(written.free_tokens)[:, None] & tf.equal(ids, END_ID)
            log_probs = tf.where(is_free, 0.0, log_probs)
        totals = tf.reshape(tf.reduce_sum(log_probs, axis=1), [-1, n_best])
        return Hypotheses(hypotheses.ids, tf.where(hypotheses.log_probs > -np.inf, totals, -np.inf))


class GenerateFunctions:
    """The graphs that a model has built. Samplers that differ only in numbers share one."""

    def __init__(self, model: TokenModel) -> None:
        self._model = model
        self._cache: dict[tuple, GenerateFunction] = {}
        self.guide_for = functools.lru_cache(_CACHED_GUIDES)(self._make_guide)

    def get(
        self, sampler: Sampler | None, max_length: int | None, options: ControlOptions | None = None
    ) -> GenerateFunction:
        sampler = self._model.default_sampler if sampler is None else sampler
        if not isinstance(sampler, Sampler):
            raise InputError(f"sampler must be one such as samplers.Beam(), not {sampler!r}")
        if isinstance(sampler, BestOf):
            raise InputError(NEEDS_WHOLE_TEXTS)
        controls = Controls.of(options or {}, self._model.preprocessor.schema)
        limit = self._model.max_length
        if max_length is not None and require_count("max_length", max_length) > limit:
            raise InputError(f"max_length is {max_length}, but the model's own limit is {limit}")
        inputs = ("seed", *tensor_settings(sampler))
        fixed = {name: value for name, value in vars(sampler).items() if name not in inputs}
        max_length = max_length or limit
        key = (type(sampler), repr(fixed), max_length, controls)
        function = self._cache.pop(key, None)
        if function is None:
            guide = self.guide_for(controls.constraint) if controls.constraint else None
            function = GenerateFunction(self._model, sampler, max_length, controls, guide)
        function.sampler = sampler
        self._cache[key] = function  # As the newest.
        if len(self._cache) > _CACHED_GRAPHS:
            del self._cache[next(iter(self._cache))]
        return function

    def _make_guide(self, constraint: Constraint) -> Guide:
        from tfseqgen.constraints.making import make_guide  # Its engines take a while to import.

        preprocessor = self._model.preprocessor
        tokenizer, key_order = preprocessor.target_tokenizer, preprocessor.key_order or ()
        guide = make_guide(constraint, tokenizer, preprocessor.barred_ids, key_order)
        rules = preprocessor.sampling_rules
        guide.opens_with_forced_token = rules is not None and rules.forced_first != PADDING_ID
        return guide


def tensor_settings(sampler: Sampler) -> dict[str, float]:
    """Return the settings that the graph takes as inputs, so that changing one traces nothing.

    A user's subclass has none, since it may use them as plain numbers.
    """
    names = vars(type(sampler)).get("tensor_settings", ())
    return {name: value for name in names if (value := getattr(sampler, name)) is not None}


def settings_of(sampler: Sampler) -> tf.Tensor:
    """Return the sampler's `tensor_settings` as the graph's input."""
    largest = np.finfo(np.float32).max
    return tf.constant(np.minimum(list(tensor_settings(sampler).values()), largest), tf.float32)


def row_keys(hashes: tf.Tensor, seed: tf.Tensor | int, earlier: np.ndarray | int = 0) -> tf.Tensor:
    """Return a key for each text, from it and how often it has come before, whatever the order.

    `earlier` counts each text's occurrences in earlier batches.
    """
    _, kinds, counts = tf.unique_with_counts(hashes)
    rank = tf.math.invert_permutation(tf.argsort(kinds, stable=True))
    occurrence = rank - tf.gather(tf.cumsum(counts, exclusive=True), kinds)
    return mix_keys(hashes, occurrence + earlier, tf.cast(seed, tf.int64))


def _group(lengths: tf.Tensor, shortest_cost: int, rows_per_input: int) -> tf.RaggedTensor:
    """Return the row numbers of each batch. Long inputs never share one with short inputs."""
    order = tf.argsort(lengths, stable=True)
    costs = tf.maximum(tf.gather(lengths, order), shortest_cost)
    batch = (tf.cumsum(costs * rows_per_input) - 1) // _TOKENS_PER_BATCH + costs // 64
    return tf.RaggedTensor.from_row_lengths(order, tf.unique_with_counts(batch)[2], validate=False)
