"""One pass over a set of images, which keeps what the metrics need and no more."""

import dataclasses

import numpy as np
import tensorflow as tf
import tqdm

from tfseqgen.images.extractor import Extractor
from tfseqgen.images.metric_state import Moments
from tfseqgen.images.sources import ImageSet
from tfseqgen.results.statistics import Statistics

_THUMBNAILS = 256
_THUMBNAIL_SIZE = (96, 96)


class Reservoir:
    """A uniform sample of a stream of rows, in bounded memory and whatever the batching."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.seen = 0
        self._generator = np.random.default_rng(seed)
        self._kept: dict[int, np.ndarray] = {}

    def offer(self, count: int) -> dict[int, int]:
        """For the next `count` rows: the slots to fill, and the row that each takes."""
        numbers = self.seen + np.arange(count)
        draws = (self._generator.random(count) * (numbers + 1)).astype(int)
        slots = np.where(numbers < self.size, numbers, draws).tolist()
        self.seen += count
        return {slot: row for row, slot in enumerate(slots) if slot < self.size}

    def keep(self, slot: int, row: np.ndarray) -> None:
        self._kept[slot] = row.copy()

    def rows(self) -> np.ndarray:
        return np.array(list(self._kept.values()))


@dataclasses.dataclass
class Survey:
    """Of a statistics file, only `statistics` is known."""

    count: int | None
    statistics: Statistics | None = None
    features: np.ndarray | None = None  # Of a random sample.
    probabilities: np.ndarray | None = None
    thumbnails: np.ndarray | None = None
    thumbnail_features: np.ndarray | None = None


def survey(
    images: ImageSet,
    extractor: Extractor,
    *,
    sample_size: int,
    seed: int = 0,
    with_statistics: bool,
    with_probabilities: bool = False,
    features_as_logits: bool = False,
    with_thumbnails: bool = False,
) -> Survey:
    """An extractor without class scores gives probabilities only with `features_as_logits`."""
    moments = Moments()
    probabilities = []
    sample = Reservoir(sample_size, seed)
    thumbnails = Reservoir(_THUMBNAILS, seed)
    thumbnail_features = Reservoir(_THUMBNAILS, seed)
    with tqdm.tqdm(
        total=images.count, desc=images.name, unit=" images", disable=None, leave=False
    ) as bar:
        for resized, extraction in extractor.extract_all(images.batches()):
            features = extraction.features.numpy()
            if with_statistics:
                moments.add(extraction.features)
            if with_probabilities and (extractor.gives_classes or features_as_logits):
                probabilities.append(extraction.probabilities.numpy())
            for slot, row in sample.offer(len(features)).items():
                sample.keep(slot, features[row])
            if with_thumbnails and resized.shape.rank == 4:
                slots = thumbnails.offer(len(features))
                pictures = _thumbnails_of(resized, list(slots.values()))
                for (slot, row), picture in zip(slots.items(), pictures, strict=True):
                    thumbnails.keep(slot, picture)
                    thumbnail_features.keep(slot, features[row])
            bar.update(len(features))
    images.require(sample.seen, 2)
    found = Survey(sample.seen, features=sample.rows())
    if with_statistics:
        values = [value.numpy() for value in moments.tensors()]
        found.statistics = Moments.statistics(values, images.name)
    if probabilities:
        found.probabilities = np.concatenate(probabilities)
    if thumbnails.seen:
        found.thumbnails = thumbnails.rows()
        found.thumbnail_features = thumbnail_features.rows()
    return found


def _thumbnails_of(images: tf.Tensor, rows: list[int]) -> list[np.ndarray]:
    if not rows:
        return []
    small = tf.image.resize(tf.gather(images, rows), _THUMBNAIL_SIZE, antialias=True)
    return list(np.clip(np.round(small.numpy()), 0, 255).astype(np.uint8))
