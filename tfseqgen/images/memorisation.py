"""Whether generated images are near copies of training images."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import scipy.stats

from tfseqgen.images.extractor import Extractor
from tfseqgen.images.sources import ImageSet
from tfseqgen.images.survey import Survey, extractions, packed, sketches_of, thumbnails_of
from tfseqgen.results.arrays import Neighbours
from tfseqgen.results.resampling import Resampler
from tfseqgen.results.score import Score, share_interval

FAR_NEIGHBOUR = 10
COPY_RATIO = 0.5  # Of the distance to the nearest training image, over that to the tenth.
FEWEST_TRAINING_IMAGES = FAR_NEIGHBOUR + 1
_SAME_RATIO = 1e-3
_IMAGES_A_PART = 1024


@dataclasses.dataclass
class Closeness:
    """How close each image of a sample is to the training set."""

    ratios: np.ndarray
    nearest: np.ndarray  # The training image that gives the ratio.
    distances: np.ndarray  # To the nearest in features.

    @property
    def are_copies(self) -> np.ndarray:
        return self.ratios < COPY_RATIO

    def scores(self, resampler: Resampler) -> dict[str, Score]:
        return {
            "memorisation": resampler.share(self.are_copies).score(),
            "train_distance": resampler.mean(self.distances).score(),
        }


class Memorisation:
    """Looks for near copies in one pass over the training set, which is never held whole.

    It searches in features and in a few pixels: features survive a shift or a flip, and pixels
    survive compression.

    Attributes:
        generated, real: their samples' closeness. A real image that is in the training set is
            measured without itself, as if it were held out.
        pictures: of the training images that are nearest to a generated one.
    """

    def __init__(
        self, train: ImageSet, extractor: Extractor, generated: Survey, real: Survey
    ) -> None:
        self.count = 0
        self.pictures: dict[int, bytes] = {}
        ours, theirs = _searches(generated), _searches(real)
        for features, thumbnails in _parts(train, extractor):
            views = [features] if thumbnails is None else [features, sketches_of(thumbnails)]
            if not self.count:
                spacings = [_spacing(view) for view in views]
            for searches in (ours, theirs):
                for search, view in zip(searches, views, strict=False):
                    search.add(view)
            if thumbnails is not None:
                self._keep_pictures(ours, thumbnails)
            self.count += len(features)
        train.require(self.count, FEWEST_TRAINING_IMAGES, "the memorisation check")
        self.generated = _closeness(ours, spacings, without_self=False)
        self.real = _closeness(theirs, spacings, without_self=True) if theirs else None

    def finding(self) -> str | None:
        """Describe the copies, if there are more than chance and real duplicates explain."""
        copies, count = self.generated.are_copies.sum(), len(self.generated.ratios)
        finding = f"{copies} of {count} generated images are near copies of training images"
        if self.real is None:
            if share_interval(copies / count, count)[0] <= 0.01:
                return None
        else:
            real_copies, real_count = self.real.are_copies.sum(), len(self.real.ratios)
            table = [[copies, count - copies], [real_copies, real_count - real_copies]]
            if scipy.stats.fisher_exact(table, alternative="greater").pvalue >= 0.05:
                return None
            finding += f", against {real_copies} of {real_count} real ones"
        return finding

    def _keep_pictures(self, searches: list[Neighbours], thumbnails: np.ndarray) -> None:
        nearest = np.unique([search.indices[:, 0] for search in searches]).tolist()
        self.pictures = {
            index: self.pictures.get(index) or packed(thumbnails[index - self.count])
            for index in nearest
        }


def _searches(survey: Survey) -> list[Neighbours]:
    views = (survey.features, survey.sketches)
    return [Neighbours(rows, FEWEST_TRAINING_IMAGES) for rows in views if rows is not None]


def _parts(train: ImageSet, extractor: Extractor) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Yield features and thumbnails, of enough images at a time for the search to be quick."""
    features: list[np.ndarray] = []
    thumbnails: list[np.ndarray] = []
    for resized, extraction in extractions(train, extractor):
        if len(features) >= _IMAGES_A_PART:
            yield np.array(features), np.array(thumbnails) if thumbnails else None
            features, thumbnails = [], []
        features.extend(extraction.features.numpy())
        if resized.shape.rank == 4:
            thumbnails.extend(thumbnails_of(resized))
    if features:
        yield np.array(features), np.array(thumbnails) if thumbnails else None


def _spacing(rows: np.ndarray) -> float:
    """Return the distance from a training image to its tenth neighbour, for the least repeated."""
    neighbours = Neighbours(rows, FAR_NEIGHBOUR).add(rows, are_the_rows=True)
    return float(np.sqrt(np.quantile(neighbours.squared_distances[:, -1], 0.9)))


def _closeness(
    searches: list[Neighbours], spacings: list[float], *, without_self: bool
) -> Closeness:
    searches = searches[: len(spacings)]
    distances = np.sqrt([search.squared_distances for search in searches])  # [views, rows, 11]
    # An image that the training set repeats has its tenth neighbour as near as its first.
    least = np.array(spacings[: len(searches)])[:, None] / 4 + 1e-12

    def ratios() -> np.ndarray:
        return distances[..., 0] / np.maximum(distances[..., FAR_NEIGHBOUR - 1], least)

    if without_self:
        is_there = np.all(ratios() < _SAME_RATIO, axis=0)
        distances[:, is_there, :-1] = distances[:, is_there, 1:]
    by_view = ratios()
    nearest = np.choose(by_view.argmin(axis=0), [search.indices[:, 0] for search in searches])
    return Closeness(by_view.min(axis=0), nearest, distances[0, :, 0])
