"""One pass over a set of images, which keeps what the metrics need and no more."""

import dataclasses
import io
from collections.abc import Iterator

import numpy as np
import tensorflow as tf
import tqdm
from PIL import Image

from tfseqgen.images.extractor import Extraction, Extractor
from tfseqgen.images.metric_state import Moments
from tfseqgen.images.sources import ImageSet
from tfseqgen.results.statistics import Statistics

_SIDE = 96  # Of a thumbnail, which a report shows and near copies are found by.
_SKETCH_SIDE = 16


class Reservoir:
    """Chooses a uniform sample of `size` rows from a stream, whatever the batching."""

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.seen = 0
        self._rng = np.random.default_rng(seed)

    def offer(self, count: int) -> dict[int, int]:
        """Offer the next `count` rows, and return the slots to fill with the row for each."""
        numbers = self.seen + np.arange(count)
        draws = (self._rng.random(count) * (numbers + 1)).astype(int)
        slots = np.where(numbers < self.size, numbers, draws).tolist()
        self.seen += count
        return {slot: row for row, slot in enumerate(slots) if slot < self.size}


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
    features: dict[int, np.ndarray] = {}  # By their slots in the sample, as are the next two.
    pictures: dict[int, bytes] = {}
    sketches: dict[int, np.ndarray] = {}
    for resized, extraction in extractions(images, extractor):
        if with_statistics:
            moments.add(extraction.features)
        if with_probabilities and (extractor.gives_classes or features_as_logits):
            probabilities.append(extraction.probabilities.numpy())
        rows = _narrowed(extraction.features.numpy())
        slots = sample.offer(len(rows))
        features.update({slot: rows[row].copy() for slot, row in slots.items()})
        if slots and resized.shape.rank == 4:
            small = thumbnails_of(tf.gather(resized, list(slots.values())))
            pictures.update(zip(slots, map(packed, small), strict=True))
            if with_sketches:
                sketches.update(zip(slots, sketches_of(small), strict=True))
    images.require(sample.seen, 2)
    result = Survey(sample.seen, pictures=list(pictures.values()))
    result.features = np.array(list(features.values()))
    if with_statistics:
        values = [value.numpy() for value in moments.tensors()]
        result.statistics = Moments.statistics(values, images.name)
    if probabilities:
        result.probabilities = np.concatenate(probabilities)
    if sketches:
        result.sketches = np.array(list(sketches.values()))
    return result


def thumbnails_of(images: tf.Tensor) -> np.ndarray:
    """Return small RGB copies of images, uint8 [count, 96, 96, 3]."""
    small = tf.image.resize(images, (_SIDE, _SIDE), "area").numpy()
    small = np.clip(small.round(), 0, 255).astype(np.uint8)
    return np.broadcast_to(small, (len(small), _SIDE, _SIDE, 3))


def sketches_of(thumbnails: np.ndarray) -> np.ndarray:
    """Return rows of so few pixels that compression, noise and blur hardly change them."""
    cell = _SIDE // _SKETCH_SIDE
    sketches = tf.nn.avg_pool2d(thumbnails.astype(np.float32), cell, cell, "VALID")
    return sketches.numpy().reshape(len(thumbnails), -1)


def packed(thumbnail: np.ndarray) -> bytes:
    """Compress a thumbnail to a tenth of its size, so that a whole sample's can be kept."""
    Image.fromarray(np.ascontiguousarray(thumbnail)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def unpacked(picture: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(picture), formats=["JPEG"]))


def _narrowed(features: np.ndarray) -> np.ndarray:
    """Return features as float32, in half the memory, if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = features.astype(np.float32)
    return narrow if np.array_equal(narrow, features) else features
