"""One pass over a set of images, which keeps what the metrics need and no more."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
import tqdm

from tfseqgen.images.extractor import Extraction, Extractor
from tfseqgen.images.metric_state import Moments
from tfseqgen.images.sources import ImageSet
from tfseqgen.images.thumbnails import packed, sketches_of, thumbnails_of
from tfseqgen.results.statistics import Statistics


class Reservoir:
    """A uniform sample of a stream of rows, in bounded memory and whatever the batching."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.seen = 0
        self._rng = np.random.default_rng(seed)
        self._kept: dict[int, np.ndarray] = {}

    def offer(self, count: int) -> dict[int, int]:
        """Offer the next `count` rows, and return the slots to fill with the row for each."""
        numbers = self.seen + np.arange(count)
        draws = (self._rng.random(count) * (numbers + 1)).astype(int)
        slots = np.where(numbers < self.size, numbers, draws).tolist()
        self.seen += count
        return {slot: row for row, slot in enumerate(slots) if slot < self.size}

    def keep(self, slot: int, row: np.ndarray) -> None:
        self._kept[slot] = row.copy()

    def rows(self) -> np.ndarray:
        return np.array(list(self._kept.values()))


@dataclasses.dataclass
class Survey:
    """What one pass keeps of a set of images. Of a statistics file, only `statistics` is known."""

    count: int | None
    statistics: Statistics | None = None
    probabilities: np.ndarray | None = None
    # Of one random sample:
    features: np.ndarray | None = None
    sketches: np.ndarray | None = None
    pictures: list[bytes] = dataclasses.field(default_factory=list)


def extractions(images: ImageSet, extractor: Extractor) -> Iterator[tuple[tf.Tensor, Extraction]]:
    """`Extractor.extract_all`, with a progress bar."""
    with tqdm.tqdm(
        total=images.count, desc=images.name, unit=" images", disable=None, leave=False
    ) as bar:
        for resized, extraction in extractor.extract_all(images.batches()):
            yield resized, extraction
            bar.update(len(resized))


def survey(
    images: ImageSet,
    extractor: Extractor,
    *,
    sample_size: int,
    seed: int = 0,
    with_statistics: bool,
    with_probabilities: bool = False,
    features_as_logits: bool = False,
    with_sketches: bool = False,
) -> Survey:
    """Run the extractor over a set of images once.

    An extractor without class scores gives probabilities only with `features_as_logits`.
    """
    moments = Moments()
    probabilities = []
    sample = Reservoir(sample_size, seed)
    pictures: dict[int, bytes] = {}
    sketches: dict[int, np.ndarray] = {}
    for resized, extraction in extractions(images, extractor):
        features = _narrowed(extraction.features.numpy())
        if with_statistics:
            moments.add(extraction.features)
        if with_probabilities and (extractor.gives_classes or features_as_logits):
            probabilities.append(extraction.probabilities.numpy())
        slots = sample.offer(len(features))
        for slot, row in slots.items():
            sample.keep(slot, features[row])
        if slots and resized.shape.rank == 4:
            small = thumbnails_of(tf.gather(resized, list(slots.values())))
            pictures.update(zip(slots, map(packed, small), strict=True))
            if with_sketches:
                sketches.update(zip(slots, sketches_of(small), strict=True))
    images.require(sample.seen, 2)
    result = Survey(sample.seen, features=sample.rows(), pictures=list(pictures.values()))
    if with_statistics:
        values = [value.numpy() for value in moments.tensors()]
        result.statistics = Moments.statistics(values, images.name)
    if probabilities:
        result.probabilities = np.concatenate(probabilities)
    if sketches:
        result.sketches = np.array(list(sketches.values()))
    return result


def _narrowed(features: np.ndarray) -> np.ndarray:
    """Return features as float32, in half the memory, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = features.astype(np.float32)
    return narrow if np.array_equal(narrow, features) else features
