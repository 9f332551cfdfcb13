from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import require_count
from tfseqgen.images.extractor import Extraction, Extractor
from tfseqgen.images.image_metric import GENERATED, ImageMetric
from tfseqgen.images.metric_state import Rows
from tfseqgen.images.pixels import ValueRange
from tfseqgen.results.classifier_scores import ClassifierScores, inception_score
from tfseqgen.storage import PathLike


@keras.saving.register_keras_serializable(package="tfseqgen")
class InceptionScore(ImageMetric):
    """IS (Salimans et al., 2016). Higher is better. It keeps every image's class probabilities.

    `value_range`, `extractor` and `weights` are as in `FrechetInceptionDistance`.
    """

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

    def _checked(self, extractor: Extractor) -> Extractor:
        extractor.require_classes()
        return extractor

    def _rows(self, extraction: Extraction) -> tf.Tensor:
        return extraction.probabilities

    def _compute(self, real: Sequence[np.ndarray], generated: Sequence[np.ndarray]) -> float:
        return inception_score(Rows.rows(generated), splits=self.splits).mean
