"""FID, KID and the Inception Score as Keras metrics, which are fed a batch at a time."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.images.choosing import load_extractor
from tfseqgen.images.extractor import Extraction, Extractor
from tfseqgen.images.metric_state import Moments, Rows
from tfseqgen.images.pixels import ValueRange, check_value_range, standard_pixels
from tfseqgen.results.classifier_scores import ClassifierScores, inception_score
from tfseqgen.results.frechet import frechet_distance
from tfseqgen.results.kernel_distance import kernel_distance
from tfseqgen.storage import PathLike

REAL = 0
GENERATED = 1
_NOT_SAVED = "not saved"


@dataclasses.dataclass(frozen=True)
class _SavedExtractor:
    """The extractor that a saved metric names. It loads on first use: it may be a download."""

    name: str


class ImageMetric(keras.metrics.Metric):
    """The base of the image metrics: an extractor, and a state for each of the two sets."""

    _state_type: ClassVar[type[Moments | Rows]] = Rows
    _reads_classes: ClassVar[bool] = False  # Their probabilities, in place of the features.

    def __init__(
        self,
        *,
        name: str,
        value_range: ValueRange | None = None,
        extractor: Any = "keras",
        weights: PathLike | None = None,
    ) -> None:
        super().__init__(name=name, dtype="float64")
        self.value_range = check_value_range(value_range)
        is_saved = isinstance(extractor, _SavedExtractor)
        if is_saved:
            extractor = extractor.name
        is_named = isinstance(extractor, str | Path)
        self._extractor_name = str(extractor) if is_named else _NOT_SAVED
        self._weights_path = None if weights is None else str(weights)

        @functools.cache  # A closure, which keeps the network out of any model that is saved.
        def load() -> Extractor:
            if isinstance(extractor, str) and extractor == _NOT_SAVED:
                raise InputError(f"the extractor of {name} was not saved: make the metric anew")
            with tf.init_scope():
                network = load_extractor(extractor, weights=weights)
            if self._reads_classes:
                network.require_classes()
            return network

        self._load = load
        if not is_saved:
            load()
        self._states: Any = (self._state_type(), self._state_type())
        self.counts = self.add_variable(
            shape=(2,), initializer="zeros", dtype="float64", name="counts"
        )

    @tf.autograph.experimental.do_not_convert
    def update_state(
        self, real_images: Any = None, generated_images: Any = None, sample_weight: Any = None
    ) -> None:
        """Add a batch of either kind, or of both. The two need not be of one size."""
        if sample_weight is not None:
            raise InputError(f"{self.name} takes no sample weights")
        pixels = [
            None if images is None else standard_pixels(images, self.value_range)
            for images in (real_images, generated_images)
        ]
        # Both are checked and extracted first, so that an error leaves the state as it was.
        extractions = [None if batch is None else self._load()(batch) for batch in pixels]
        for side, extraction in enumerate(extractions):
            if extraction is not None:
                self.add_extraction(side, extraction)

    @tf.autograph.experimental.do_not_convert
    def add_extraction(self, side: int, extraction: Extraction) -> None:
        """`update_state` after the extractor, so that one pass can feed several metrics."""
        rows = extraction.probabilities if self._reads_classes else extraction.features
        self._states[side].add(rows)
        self.counts.assign_add(
            tf.one_hot(side, 2, dtype=tf.float64) * tf.cast(tf.shape(rows)[0], tf.float64)
        )

    @tf.autograph.experimental.do_not_convert
    def result(self) -> tf.Tensor:
        """Return the score of all the images seen so far."""
        real, generated = (state.tensors() for state in self._states)

        def compute(*values: np.ndarray) -> np.float64:
            return np.float64(self._compute(values[: len(real)], values[len(real) :]))

        if tf.executing_eagerly():
            return tf.constant(compute(*(value.numpy() for value in (*real, *generated))))
        return tf.ensure_shape(tf.numpy_function(compute, [*real, *generated], tf.float64), [])

    def reset_state(self, *, keep_real: bool = False) -> None:
        """Forget the images seen so far.

        With `keep_real`, the next generator is scored without reading the real images again.
        """
        counts = np.zeros(2)
        if keep_real:
            counts[REAL] = self.counts.numpy()[REAL]
        else:
            self._states[REAL].reset()
        self._states[GENERATED].reset()
        self.counts.assign(counts)

    def merge_state(self, others: Sequence[Self]) -> None:
        """Take in what other metrics of the same kind and extractor have seen."""
        for other in others:
            if type(other) is not type(self) or other._load().origin() != self._load().origin():
                raise InputError(f"{other.name} has another kind or extractor than {self.name}")
        for other in others:
            for ours, theirs in zip(self._states, other._states, strict=True):
                ours.merge(theirs)
            self.counts.assign(self.counts.numpy() + other.counts.numpy())

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "value_range": self.value_range,
            "extractor": self._extractor_name,
            "weights": self._weights_path,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "extractor": _SavedExtractor(config["extractor"])})

    def _compute(self, real: Sequence[np.ndarray], generated: Sequence[np.ndarray]) -> float:
        raise NotImplementedError


@keras.saving.register_keras_serializable(package="tfseqgen")
class FrechetInceptionDistance(ImageMetric):
    """FID (Heusel et al., 2017). Lower is better. Its memory does not grow with the images.

    >>> mean_colour = lambda images: images.mean(axis=(1, 2))
    >>> fid = FrechetInceptionDistance(value_range=(0, 255), extractor=mean_colour)
    >>> real = np.random.default_rng(0).uniform(0, 250, [50, 8, 8, 3])
    >>> fid.update_state(real, real + 2)
    >>> round(float(fid.result()), 2)
    12.0

    Args:
        value_range: of the pixels, such as (0, 1) or (-1, 1). Only uint8 images may go without.
        extractor, weights: see `images.load_extractor`.
    """

    _state_type = Moments

    def __init__(
        self,
        *,
        name: str = "fid",
        value_range: ValueRange | None = None,
        extractor: Any = "keras",
        weights: PathLike | None = None,
    ) -> None:
        super().__init__(name=name, value_range=value_range, extractor=extractor, weights=weights)

    def _compute(self, real: Sequence[np.ndarray], generated: Sequence[np.ndarray]) -> float:
        return frechet_distance(
            Moments.statistics(real, "real"), Moments.statistics(generated, "generated")
        )


@keras.saving.register_keras_serializable(package="tfseqgen")
class KernelInceptionDistance(ImageMetric):
    """KID. Lower is better and, unlike FID, it has no bias on few images. It keeps every feature.

    `value_range`, `extractor` and `weights` are as in `FrechetInceptionDistance`.
    """

    def __init__(
        self,
        *,
        subsets: int = 100,
        subset_size: int = 1000,
        name: str = "kid",
        value_range: ValueRange | None = None,
        extractor: Any = "keras",
        weights: PathLike | None = None,
    ) -> None:
        self.subsets = require_count("subsets", subsets)
        self.subset_size = require_count("subset_size", subset_size, minimum=2)
        super().__init__(name=name, value_range=value_range, extractor=extractor, weights=weights)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "subsets": self.subsets, "subset_size": self.subset_size}

    def _compute(self, real: Sequence[np.ndarray], generated: Sequence[np.ndarray]) -> float:
        sets = Rows.rows(real), Rows.rows(generated)
        return kernel_distance(*sets, subsets=self.subsets, subset_size=self.subset_size).mean


@keras.saving.register_keras_serializable(package="tfseqgen")
class InceptionScore(ImageMetric):
    """IS (Salimans et al., 2016). Higher is better. It keeps every image's class probabilities.

    `value_range`, `extractor` and `weights` are as in `FrechetInceptionDistance`.
    """

    _reads_classes = True

    def __init__(
        self,
        *,
        splits: int = 10,
        name: str = "is",
        value_range: ValueRange | None = None,
        extractor: Any = "keras",
        weights: PathLike | None = None,
    ) -> None:
        self.splits = require_count("splits", splits)
        super().__init__(name=name, value_range=value_range, extractor=extractor, weights=weights)

    @tf.autograph.experimental.do_not_convert
    def update_state(
        self, real_images: Any = None, generated_images: Any = None, sample_weight: Any = None
    ) -> None:
        """Add one batch. Given two, as Keras and the other metrics are, it reads the second."""
        images = real_images if generated_images is None else generated_images
        super().update_state(None, images, sample_weight)

    def scores(self) -> ClassifierScores:
        """Return the result with its standard deviation, quality and diversity."""
        values = [value.numpy() for value in self._states[GENERATED].tensors()]
        return inception_score(Rows.rows(values), splits=self.splits)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "splits": self.splits}

    def _compute(self, real: Sequence[np.ndarray], generated: Sequence[np.ndarray]) -> float:
        return inception_score(Rows.rows(generated), splits=self.splits).mean
