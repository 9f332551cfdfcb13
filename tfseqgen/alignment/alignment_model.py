"""What the aligners share: reading pairs, and turning posteriors into links."""

import concurrent.futures
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tqdm

from tfseqgen.alignment import symmetrization
from tfseqgen.alignment.links import Alignment, Link, linked_words
from tfseqgen.alignment.options import GROWING, METHODS, THRESHOLD
from tfseqgen.data.batching import Batches, Columns
from tfseqgen.data.examples import Pairs
from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import Texts
from tfseqgen.engine.export import TEXTS, export_functions
from tfseqgen.engine.inputs import as_pairs
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, InputWarning, require_choice, require_count
from tfseqgen.ops.graphs import compiled
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer
from tfseqgen.tokenizers.words import Words, encode_words, split_at_ascii_spaces

SIDES = ("source", "target")
MAX_LENGTH = 1024
_PAIRS_AT_ONCE = 20_000
_TOKENS_AT_ONCE = 6000
_PLACES = tf.TensorSpec([None, None], tf.int32)
_MATRICES = tf.TensorSpec([None, None, None], tf.float32)


class PassedOverWarning(InputWarning):
    """Pairs were too long, or had an empty side."""


class AlignmentModel(TextModel):
    """The base of the aligners. A subclass describes words, and gives the links' posteriors."""

    methods: tuple[str, ...] = METHODS
    default_threshold = THRESHOLD
    evidence_count = 0

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        max_length: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.source_tokenizer = check_tokenizer(source_tokenizer)
        self.target_tokenizer = check_tokenizer(target_tokenizer)
        self.max_length = require_count("max_length", max_length)
        if max_length > MAX_LENGTH:
            raise InputError(f"max_length can be {MAX_LENGTH} at most, not {max_length}")
        self._graphs: dict[tuple, Any] = {}

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        """Return the features of one side's words: see `tokenizers.words.Describe`."""
        raise NotImplementedError

    def read_words(self, source_words: tf.Tensor, target_words: tf.Tensor) -> Any:
        """Compute whatever can be worked out once for each distinct word, from its features."""
        raise NotImplementedError

    def link_posteriors(
        self, words: Any, source: tf.Tensor, target: tf.Tensor, *evidence: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return P(target j came from source i) and the reverse, [batch, i, j] with markers.

        `source` and `target` are padded places among the `words` of `read_words`.
        """
        raise NotImplementedError

    def evidence(self, pairs: Pairs) -> list[np.ndarray]:
        """Return further inputs of `link_posteriors`, each [batch, i, j] with the markers."""
        return []

    def confidence(self, forward: tf.Tensor, reverse: tf.Tensor) -> tf.Tensor:
        return symmetrization.agreement(forward, reverse)

    def align(
        self,
        sources: Texts,
        targets: Texts | None = None,
        *,
        method: str | None = None,
        threshold: float | None = None,
    ) -> list[Alignment]:
        """Return an `Alignment` for each pair, over its space-separated words.

        Args:
            method: one of `methods`, by default the first. "agreement" keeps the links whose
                confidence passes `threshold`. "forward" gives each target word its likeliest source
                word or none, "reverse" does the opposite, and the others combine those two.
            threshold: `default_threshold` by default.
        """
        return list(self.iter_align(sources, targets, method=method, threshold=threshold))

    def iter_align(
        self,
        sources: Texts,
        targets: Texts | None = None,
        *,
        method: str | None = None,
        threshold: float | None = None,
    ) -> Iterator[Alignment]:
        """Yield what `align` returns one pair at a time, so that memory stays flat."""
        choice = self.check_method(method, threshold)
        pairs = self.read_examples(sources, targets)
        sides, usable = self._encode(pairs)
        return self._alignments(pairs, sides, usable, *choice) if usable.size else iter(())

    @classmethod
    def check_method(
        cls, method: str | None = None, threshold: float | None = None
    ) -> tuple[str, float]:
        method = require_choice("method", method or cls.methods[0], cls.methods)
        if threshold is not None and method != "agreement":
            raise InputError(f"a threshold applies to the method agreement, not to {method}")
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f"threshold must lie between 0 and 1, not {threshold!r}")
        return method, threshold or cls.default_threshold

    @classmethod
    def check_export(cls, method: str | None = None) -> None:
        """Raise `InputError` now if `export` would refuse this kind of aligner, or the method."""
        if method == GROWING:
            raise InputError(f"an export cannot use {method}; choose another method")

    def export(
        self, filepath: PathLike, *, method: str | None = None, threshold: float | None = None
    ) -> None:
        """Write a SavedModel that needs only TensorFlow.

        Its `serving_default(source=, target=)` takes strings [batch]. It gives `links`, in the
        Pharaoh format, and `posterior` [batch, source words, target words], padded with zeros.
        """
        choice = self.check_method(method, threshold)
        self.check_export(method)

        def serve(source: tf.Tensor, target: tf.Tensor) -> dict[str, tf.Tensor]:
            posterior, (linked,) = self._link(*choice, *self._read_request(source, target))
            row, i, j = tf.unstack(tf.where(linked), num=3, axis=1)
            spelled = tf.strings.as_string(i) + "-" + tf.strings.as_string(j)
            links = tf.RaggedTensor.from_value_rowids(spelled, row, tf.size(source, tf.int64))
            return {
                "links": tf.strings.reduce_join(links, 1, separator=" "),
                "posterior": posterior,
            }

        functions = {"serving_default": (serve, [TEXTS, TEXTS]), **self.further_endpoints()}
        export_functions(self, [self.source_tokenizer, self.target_tokenizer], functions, filepath)

    def further_endpoints(self) -> dict[str, Any]:
        return {}

    def read_examples(self, x: Any, y: Any = None) -> Pairs:
        return as_pairs(x, y, needed_by="an aligner")

    def encode_examples(self, examples: Pairs) -> Columns:
        sides, usable = self._encode(examples)
        if not usable.any():
            raise InputError(f"no pair has from 1 to {self.max_length} words on each side")
        return {name: words.select(np.flatnonzero(usable)) for name, words in sides.items()}

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "source_tokenizer": keras.saving.serialize_keras_object(self.source_tokenizer),
            "target_tokenizer": keras.saving.serialize_keras_object(self.target_tokenizer),
            "max_length": self.max_length,
        }

    def _encode(self, pairs: Pairs) -> tuple[dict[str, Words], np.ndarray]:
        """Return both sides, and a mask of the pairs that can be aligned."""
        sides = {
            side: Words.encode(texts, functools.partial(self.describe, side), linked_words)
            for side, texts in zip(SIDES, (pairs.sources, pairs.targets), strict=True)
        }
        return sides, self.usable_pairs(np.array([words.lengths - 2 for words in sides.values()]))

    def usable_pairs(self, lengths: np.ndarray) -> np.ndarray:
        """Mask the pairs that can be aligned, by their lengths [2, pairs]. Warn of the others."""
        faults = {
            "with an empty side": lengths.min(axis=0) == 0,
            f"of over {self.max_length} words": lengths.max(axis=0) > self.max_length,
        }
        for fault, marks in faults.items():
            if marks.any():
                count, first = f"{marks.sum()} of {len(marks)}", marks.argmax() + 1
                message = f"passed over {count} pairs {fault}; the first is line {first}"
                warnings.warn(message, PassedOverWarning, stacklevel=1)
        return ~np.any([*faults.values()], axis=0)

    def _alignments(
        self,
        pairs: Pairs,
        sides: dict[str, Words],
        usable: np.ndarray,
        method: str,
        threshold: float,
    ) -> Iterator[Alignment]:
        graph = self._of_rows(sides, self._link, (method, threshold), self.evidence_count)

        def link(rows: np.ndarray) -> Any:
            return graph(rows, *self.evidence(pairs.select(rows)))

        def unpack(
            rows: np.ndarray, posteriors: tf.Tensor, masks: list[tf.Tensor]
        ) -> Iterator[tuple[int, Alignment]]:
            for row, links, padded in zip(rows, _links(masks), posteriors.numpy(), strict=True):
                source_length = sides["source"].lengths[row] - 2  # Without the markers.
                target_length = sides["target"].lengths[row] - 2
                yield row, Alignment(links, padded[:source_length, :target_length])

        bar = tqdm.tqdm(total=usable.sum(), unit=" pairs", disable=None, leave=False, delay=5)
        # The graph lets go of the interpreter, so it works ahead while Python unpacks its links.
        with bar, concurrent.futures.ThreadPoolExecutor(2) as workers:
            for start in range(0, len(usable), _PAIRS_AT_ONCE):
                stop = min(start + _PAIRS_AT_ONCE, len(usable))
                batches = plan_batches(sides, start + np.flatnonzero(usable[start:stop]))
                by_row: dict[int, Alignment] = {}
                for rows, output in zip(batches, workers.map(link, batches), strict=True):
                    by_row.update(unpack(rows, *output))
                    bar.update(len(rows))
                for row in range(start, stop):
                    yield (
                        by_row.pop(row) if usable[row] else Alignment(set(), np.zeros((0, 0), "f"))
                    )

    def _of_rows(
        self, sides: dict[str, Words], method: Callable, settings: tuple = (), matrices: int = 0
    ) -> Callable:
        """Compile `method(*settings, words, source, target, *matrices)` to take row numbers."""
        features = [tf.constant(words.features) for words in sides.values()]
        read = self._graph(self.read_words, (), *_specs(features))(*features)
        specs = [_specs(read), _PLACES, _PLACES] + [_MATRICES] * matrices
        graph = self._graph(method, settings, *specs)
        return lambda rows, *rest: graph(read, *(x.padded(rows) for x in sides.values()), *rest)

    def _graph(self, method: Callable, settings: tuple, *specs: Any) -> Any:
        key = (method.__name__, *settings)
        if key not in self._graphs:
            self._graphs[key] = compiled(functools.partial(method, *settings), *specs)
        return self._graphs[key]

    def _link(
        self,
        method: str,
        threshold: float,
        words: Any,
        source: tf.Tensor,
        target: tf.Tensor,
        *evidence: tf.Tensor,
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """Return confidences and the masks of links, without the markers."""
        both_words = tf.cast((source > END_ID)[..., None] & (target > END_ID)[:, None], tf.float32)
        forward, reverse = (
            tf.minimum(posterior * both_words, 1.0)[:, 1:-1, 1:-1]
            for posterior in self.link_posteriors(words, source, target, *evidence)
        )
        confidence = self.confidence(forward, reverse)
        if method == "agreement":
            return confidence, [confidence > threshold]
        parts = ("forward", "reverse") if method == GROWING else (method,)
        return confidence, [symmetrization.choose_links(forward, reverse, x) for x in parts]

    def _read_request(
        self, sources: tf.Tensor, targets: tf.Tensor
    ) -> tuple[Any, tf.Tensor, tf.Tensor]:
        message = "source and target must have the same number of texts"
        same_count = tf.debugging.assert_equal(tf.size(sources), tf.size(targets), message)
        with tf.control_dependencies([same_count]):
            sources, targets = split_at_ascii_spaces(sources), split_at_ascii_spaces(targets)
        fits = tf.maximum(sources.row_lengths(), targets.row_lengths()) <= self.max_length

        def encode(side: str, words: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
            """Encode one side. A pair that is too long becomes an empty one."""
            is_kept = words.with_values(tf.gather(fits, words.value_rowids()))
            kept = tf.ragged.boolean_mask(words, is_kept)
            return encode_words(kept, functools.partial(self.describe, side))

        source, source_words = encode("source", sources)
        target, target_words = encode("target", targets)
        return self.read_words(source_words, target_words), source, target


def plan_batches(sides: dict[str, Words], chosen: np.ndarray) -> list[np.ndarray]:
    """Return the chosen row numbers, in batches of like lengths."""
    columns = {name: words.select(chosen) for name, words in sides.items()}
    batches = Batches(columns, batch_tokens=_TOKENS_AT_ONCE).plan()
    return [chosen[rows] for rows in batches if rows.size]


def _specs(tensors: Any) -> Any:
    return tf.nest.map_structure(lambda x: tf.TensorSpec([None, *x.shape[1:]], x.dtype), tensors)


def _links(masks: list[tf.Tensor]) -> Iterable[set[Link]]:
    sets = [_as_sets(mask.numpy()) for mask in masks]
    return sets[0] if len(sets) == 1 else map(symmetrization.grow_diag_final_and, *sets)


def _as_sets(mask: np.ndarray) -> list[set[Link]]:
    rows, sources, targets = np.nonzero(mask)
    links = list(zip(sources.tolist(), targets.tolist(), strict=True))
    bounds = np.searchsorted(rows, np.arange(len(mask) + 1)).tolist()
    return [set(links[bounds[row] : bounds[row + 1]]) for row in range(len(mask))]
