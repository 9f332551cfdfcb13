from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.errors import require_count
from tfseqgen.images.image_metric import ImageMetric
from tfseqgen.images.metric_state import Rows
from tfseqgen.images.pixels import ValueRange
from tfseqgen.results.kernel_distance import kernel_distance
from tfseqgen.storage import PathLike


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
