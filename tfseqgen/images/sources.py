"""Sets of images, read a batch at a time so that memory stays flat."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from tfseqgen.errors import InputError
from tfseqgen.images import reading
from tfseqgen.images.pixels import ValueRange, check_value_range, has_alpha, standard_pixels
from tfseqgen.results import numpy_files
from tfseqgen.results.numpy_files import StoredArray

_IMAGES_A_BATCH = 64
_VALUES_A_BATCH = 2**24


class ImageSet:
    """A set of images that is read a batch at a time.

    The source is a folder, a `.npz` or `.npy` file, an array, a `tf.data.Dataset`, or any iterable
    of images or of batches. The constructor checks what it can before the long work.

    `value_range` is that of arrays, and of image files with over 8 bits. With `range_is_borrowed`
    it was stated for another set, and does not hold for this one's uint8 pixels. A folder leaves
    out those of the `other_sets` that lie inside it.
    """

    def __init__(
        self,
        source: Any,
        name: str,
        value_range: ValueRange | None,
        *,
        range_is_borrowed: bool = False,
        other_sets: Sequence[Any] = (),
    ) -> None:
        self.name = name
        self.value_range = value_range
        self._range_is_borrowed = range_is_borrowed
        self.skipped: list[Path] = []
        self.count: int | None = None
        self._left_out: list[str] = []
        self._is_transparent = False
        self._arrays: Callable[[], Iterable[Any]]
        if isinstance(source, str | Path):
            self.name = str(source)
            self._open(Path(source), [Path(x) for x in other_sets if isinstance(x, str | Path)])
        elif isinstance(source, np.ndarray | tf.Tensor):
            self.count = len(source) if len(source.shape) else 0
            self._arrays = lambda: _slices(source)
        elif isinstance(source, Iterable):
            if (
                isinstance(source, tf.data.Dataset)
                and source.cardinality() == tf.data.INFINITE_CARDINALITY
            ):
                raise InputError(f"{name}: the dataset repeats for ever; end it with `take`")
            self._arrays = lambda: _gathered(map(_as_batch, source))
        else:
            raise InputError(f"{name} must be a folder, an array or a dataset, not {source!r:.60}")
        if self.count is not None:
            self.require(self.count, 2)
            next(self.batches())

    def require(self, count: int, minimum: int, purpose: str = "a comparison") -> None:
        if count < minimum:
            images = "1 image" if count == 1 else f"{count} images"
            others = f" and {len(self.skipped)} other files" if self.skipped else ""
            raise InputError(
                f"{self.name}: has {images}{others}; {purpose} needs {minimum} or more"
            )

    def notes(self) -> list[str]:
        """Say what was done to the set. For a dataset, all is known only after a pass."""
        notes = list(self._left_out)
        if self.skipped:
            count, first = len(self.skipped), self.skipped[0].name
            notes.append(f"skipped {count} hidden or other files, such as {first!r}")
        if self._is_transparent:
            notes.append(f"transparency is composited on grey, {reading.BACKGROUND} of 255")
        return [f"{self.name}: {note}." for note in notes]

    def batches(self) -> Iterator[tf.Tensor]:
        """Yield batches in the form of `standard_pixels`."""
        for array in self._arrays():
            value_range = self.value_range
            if self._range_is_borrowed and array.dtype in (np.uint8, tf.uint8):
                is_binary = value_range == (0, 1) and np.max(array, initial=0) <= 1
                if not is_binary:
                    value_range = None
            try:
                batch = standard_pixels(array, value_range)
            except InputError as error:
                raise InputError(f"{self.name}: {error}") from None
            self._is_transparent |= has_alpha(array.shape)
            yield batch

    def _open(self, path: Path, other_sets: list[Path]) -> None:
        if not path.exists():
            raise InputError(f"{path}: cannot read: No such file or directory")
        if path.is_dir():
            self._open_folder(path, other_sets)
        elif path.suffix.lower() in (".npz", ".npy"):
            with numpy_files.refusing_damage(path), numpy_files.open_arrays(path) as arrays:
                self.count = _images_among(arrays, path).shape[0]
            numpy_files.verify_checksums(path)
            self._arrays = lambda: _stored_batches(path)
        else:
            raise InputError(f"{path}: not a folder of images, or a .npz or .npy file")

    def _open_folder(self, folder: Path, other_sets: list[Path]) -> None:
        paths, self.skipped = reading.list_images(folder)
        for other in other_sets:
            inner = other.resolve()
            if folder.resolve() in inner.parents:
                kept = [path for path in paths if not path.parent.resolve().is_relative_to(inner)]
                if count := len(paths) - len(kept):
                    self._left_out.append(f"left out the {count} images of {other}, inside it")
                paths = kept
        inspections = [reading.inspect_image(path) for path in paths]
        self._is_transparent = any(inspection.is_transparent for inspection in inspections)
        spans = [inspection.deep_span for inspection in inspections if inspection.deep_span]
        deep = reading.deep_range(self.name, spans, self.value_range) if spans else None
        self.count = len(paths)
        self.value_range = None
        self._arrays = lambda: _gathered(reading.read_image(path, deep)[None] for path in paths)


def _rows_a_batch(shape: tuple[int, ...]) -> int:
    return max(1, min(_IMAGES_A_BATCH, _VALUES_A_BATCH // max(1, math.prod(shape[1:]))))


def _slices(array: Any) -> Iterator[Any]:
    rows = _rows_a_batch(tuple(array.shape))
    return (array[start : start + rows] for start in range(0, len(array), rows))


def _as_batch(item: Any) -> np.ndarray:
    """Return one image or a batch, perhaps with its labels, as a batch."""
    if isinstance(item, dict) and "image" in item:
        item = item["image"]
    elif isinstance(item, dict) and "images" in item:
        item = item["images"]
    if isinstance(item, Image.Image):
        return reading.rgb_pixels(item, "an image")[None]
    if isinstance(item, str | Path):
        raise InputError(f"{item}: give the folder, or the pixels from images.read_image")
    array = np.asarray(item[0] if isinstance(item, tuple) else item)
    is_one = array.ndim == 2 or (
        array.ndim == 3 and (array.shape[2] <= 4 or array.shape[0] in (1, 3))
    )
    return array[None] if is_one else array


def _gathered(batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join neighbouring batches of one size, and part those that are too large."""
    waiting: list[np.ndarray] = []
    for batch in batches:
        if waiting and (batch.shape[1:], batch.dtype) != (waiting[0].shape[1:], waiting[0].dtype):
            yield from _slices(np.concatenate(waiting))
            waiting = []
        waiting.append(batch)
        if batch.ndim < 2:
            raise InputError(f"expected images, but got an item of shape {batch.shape}")
        if sum(map(len, waiting)) >= _rows_a_batch(batch.shape):
            yield from _slices(np.concatenate(waiting))
            waiting = []
    if waiting:
        yield from _slices(np.concatenate(waiting))


def _stored_batches(path: Path) -> Iterator[np.ndarray]:
    with numpy_files.refusing_damage(path), numpy_files.open_arrays(path) as arrays:
        images = _images_among(arrays, path)
        if images.is_fortran:  # Its images are interleaved.
            yield from _slices(images.read())
        else:
            count, rows = images.shape[0], _rows_a_batch(images.shape)
            yield from (images.read(min(rows, count - start)) for start in range(0, count, rows))


def _images_among(arrays: dict[str, StoredArray], path: Path) -> StoredArray:
    """Return the array of a file that holds its images."""
    candidates = [name for name, array in arrays.items() if len(array.shape) in (3, 4)]
    if "images" not in candidates and len(candidates) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path}: needs one array of images, but holds {shapes or 'none'}")
    name = "images" if "images" in candidates else candidates[0]
    images = arrays[name]
    if images.dtype.kind not in "buif":
        raise InputError(f"{path}: {name} must hold numbers, not {images.dtype}")
    if math.prod(images.shape[1:]) > 3 * reading.MAX_PIXELS:
        raise InputError(f"{path}: an image is past the limit of {reading.MAX_PIXELS:,} pixels")
    images.check_size()
    return images


def real_image_set(
    source: Any,
    real_range: ValueRange | None,
    value_range: ValueRange | None,
    name: str = "the real images",
    other_sets: Sequence[Any] = (),
) -> ImageSet:
    """Open real images, which share the generated ones' range unless they have their own."""
    stated = check_value_range(real_range) or value_range
    return ImageSet(
        source, name, stated, range_is_borrowed=real_range is None, other_sets=other_sets
    )
