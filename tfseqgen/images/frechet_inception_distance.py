from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.images.image_metric import ImageMetric
from tfseqgen.images.metric_state import Moments
from tfseqgen.images.pixels import ValueRange
from tfseqgen.results.frechet import frechet_distance
from tfseqgen.storage import PathLike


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
