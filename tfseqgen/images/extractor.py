"""Any network as a source of features and class probabilities."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.images.pixels import ValueRange, check_value_range, with_pixels
from tfseqgen.images.resizing import antialiased
from tfseqgen.networks.precision import turn_off_tf32
from tfseqgen.ops import device
from tfseqgen.ops.graphs import compiled
from tfseqgen.results.statistics import Origin

UNKNOWN = "unknown"
_PROBE_FEATURES = 32
_FEWEST_A_BATCH = 16
_MOST_VALUES_WAITING = 2**23
_BATCH_ON_A_GPU = 64


class Extraction(NamedTuple):
    features: tf.Tensor  # float64 [batch, size]
    probabilities: tf.Tensor  # float64 [batch, classes]


class Extractor:
    """Wraps a Keras model or a callable, with the size and range of input that it wants.

    A Keras model gets tensors, inside a `tf.function`; any other callable gets NumPy arrays. Either
    gets float32 [batch, height, width, channels] and returns the features; or the features and the
    class scores, as a pair or under the keys "features" and "logits" or "probabilities". A lone
    output serves as both. Feature maps are averaged over their positions, and class scores that do
    not sum to one are taken as logits.

    Args:
        network: the model or callable.
        image_size: (height, width) to resize to, bilinearly and antialiased. By default a Keras
            model's own input size, or else no resize.
        input_range: the range of pixels that the network wants.
        name: for results and saved statistics.
        batch_size: how many images the network takes at a time. By default that is 64 on a GPU.
            A CPU is quickest on a few, which stay in its cache.
    """

    def __init__(
        self,
        network: Callable,
        *,
        image_size: tuple[int, int] | None = None,
        input_range: ValueRange = (0, 255),
        name: str | None = None,
        batch_size: int | None = None,
    ) -> None:
        if not callable(network):
            raise InputError(
                f"an extractor must be a Keras model or a callable, not {network!r:.60}"
            )
        turn_off_tf32()
        self.network = network
        if batch_size is None and device.has_gpu():
            batch_size = _BATCH_ON_A_GPU
        self.batch_size = None if batch_size is None else require_count("batch_size", batch_size)
        self.input_range = check_value_range(input_range) or (0.0, 255.0)
        self.image_size = image_size
        self.channels: int | None = None
        shape = getattr(network, "input_shape", None)
        if isinstance(shape, tuple) and len(shape) in (3, 4):
            self.image_size = image_size or (shape[1:3] if all(shape[1:3]) else None)
            self.channels = shape[3] if len(shape) == 4 else 1
        is_keras = isinstance(network, keras.layers.Layer)
        # Keras numbers its models' names anew in each process, so those are no use here.
        self.name = name or (
            "Keras model" if is_keras else getattr(network, "__name__", "callable")
        )
        self.width: int | None = None  # The number of features, if it is known beforehand.
        self.gives_classes = False  # Known after the first batch.
        self.notes: list[str] = []
        self._last_shape: list[int] | None = None
        self._run = self._run_python
        if is_keras:
            self._run = compiled(lambda images: self._as_pair(network(images, training=False)))

    def __call__(self, pixels: tf.Tensor) -> Extraction:
        """Resize and extract pixels between 0 and 255, [batch, height, width, 1 or 3]."""
        return self.extract(self.resize(with_pixels(pixels)))

    def resize(self, pixels: tf.Tensor) -> tf.Tensor:
        if pixels.shape.rank != 4:
            if self.image_size is not None:
                raise InputError(f"{self.name} takes batches of images, not shape {pixels.shape}")
            return pixels
        if self.image_size is not None and tuple(pixels.shape[1:3]) != tuple(self.image_size):
            pixels = self._interpolate(pixels)
        if (pixels.shape[3], self.channels) == (1, 3):
            return tf.image.grayscale_to_rgb(pixels)
        if (pixels.shape[3], self.channels) == (3, 1):
            return tf.reduce_sum(pixels * [0.299, 0.587, 0.114], axis=3, keepdims=True)
        return pixels

    def extract(self, resized: tf.Tensor) -> Extraction:
        low, high = self.input_range
        self._last_shape = resized.shape[1:].as_list()
        if resized.shape.rank == 4 and (low, high) != (0, 255):
            resized = resized * ((high - low) / 255) + low
        features, scores = self._run(resized)
        if tf.executing_eagerly():
            if len(features) != len(resized):
                raise InputError(f"{self.name} gave {len(features)} rows for {len(resized)} images")
            if not (np.isfinite(features).all() and np.isfinite(scores).all()):
                raise InputError(f"{self.name} gave features or scores that are not finite")
        sums = tf.reduce_sum(scores, axis=1, keepdims=True)
        are_probabilities = tf.reduce_all(scores >= 0) & tf.reduce_all(tf.abs(sums - 1) < 0.01)
        return Extraction(
            features, tf.where(are_probabilities, scores / sums, tf.nn.softmax(scores))
        )

    def origin(self) -> Origin:
        resize = (
            "bilinear, antialiased, {}x{}".format(*self.image_size) if self.image_size else "none"
        )
        resize += ", pixels {:g} to {:g}".format(*self.input_range)
        weights = getattr(self.network, "weights", None) or []
        return Origin(self.name, hash_arrays(weight.numpy() for weight in weights), resize)

    def require_classes(self) -> None:
        """Raise if the network is known to be no classifier."""

    def with_probe(self, origin: Origin, shape: list[int] | None = None) -> Origin:
        """Add to `origin` the answer to a fixed image, if the network has no weights to hash.

        The image has the given shape, or else that of the last batch.
        """
        shape = shape or self._last_shape
        if origin.weights != UNKNOWN or shape is None:
            return origin
        image = np.random.RandomState(0).uniform(0, 255, [1, *shape]).astype(np.float32)
        answer = self.extract(tf.constant(image)).features.numpy()[0, :_PROBE_FEATURES]
        return dataclasses.replace(origin, probe_shape=shape, probe_answer=answer.tolist())

    def extract_all(self, batches: Iterable[tf.Tensor]) -> Iterator[tuple[tf.Tensor, Extraction]]:
        """Yield resized images and their extraction. Small batches are joined after resizing."""
        waiting: list[tf.Tensor] = []
        if size := self.batch_size:
            batches = (x[start : start + size] for x in batches for start in range(0, len(x), size))
        for resized in map(self.resize, batches):
            if waiting and not self._has_room(waiting, resized):
                yield self._extract_joined(waiting)
                waiting = []
            waiting.append(resized)
        if waiting:
            yield self._extract_joined(waiting)

    def _has_room(self, waiting: list[tf.Tensor], more: tf.Tensor) -> bool:
        if more.shape[1:] != waiting[0].shape[1:]:
            return False
        if self.batch_size is None:
            return not _fill_a_batch(waiting)
        return sum(map(len, waiting)) + len(more) <= self.batch_size

    def _extract_joined(self, batches: list[tf.Tensor]) -> tuple[tf.Tensor, Extraction]:
        joined = tf.concat(batches, axis=0)
        return joined, self.extract(joined)

    def _interpolate(self, pixels: tf.Tensor) -> tf.Tensor:
        assert self.image_size is not None
        return antialiased(pixels, self.image_size)

    def _run_python(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        if tf.executing_eagerly():
            return self._as_pair(self.network(images.numpy()))
        outputs = tf.py_function(self._run_python, [images], [tf.float64] * 2)
        features, scores = (tf.ensure_shape(output, [None, None]) for output in outputs)
        return features, scores

    def _as_pair(self, outputs: Any) -> tuple[tf.Tensor, tf.Tensor]:
        if isinstance(outputs, Mapping):
            keys = [key for key in ("features", "logits", "probabilities") if key in outputs][:2]
            outputs = tuple(outputs[key] for key in keys)
        is_several = isinstance(outputs, tuple | list) and all(map(_is_batch, outputs))
        if not is_several:
            outputs = [outputs]
        parts = [_pooled(output) for output in outputs]
        if len(parts) not in (1, 2):
            raise InputError(f"{self.name} must give features, or features and class scores")
        self.gives_classes = len(parts) == 2
        return parts[0], parts[-1]


def in_pieces(
    features_of: Callable[[tf.Tensor], tf.Tensor], images: tf.Tensor, *, at_once: int, width: int
) -> tf.Tensor:
    """Return the images' features, [count, width], `at_once` at a time to stay in the cache."""

    def step(start: tf.Tensor, features: tf.TensorArray) -> tuple:
        piece = features_of(images[start : start + at_once])
        return start + at_once, features.write(start // at_once, piece)

    count = tf.shape(images)[0]
    pieces = -(-count // at_once)
    empty = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=[None, width])
    _, filled = tf.while_loop(
        lambda start, _: start < count, step, (0, empty), parallel_iterations=2
    )
    return filled.concat()


def hash_arrays(arrays: Iterable[np.ndarray]) -> str:
    digest = None
    for array in arrays:
        digest = digest or hashlib.sha256()
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest() if digest else UNKNOWN


def _fill_a_batch(batches: list[tf.Tensor]) -> bool:
    images = sum(len(batch) for batch in batches)
    values = sum(batch.shape.num_elements() for batch in batches)
    return images >= _FEWEST_A_BATCH or values > _MOST_VALUES_WAITING


def _is_batch(output: Any) -> bool:
    return len(getattr(output, "shape", ())) >= 2


def _pooled(output: Any) -> tf.Tensor:
    output = tf.cast(output if tf.is_tensor(output) else np.asarray(output), tf.float64)
    if output.shape.rank < 2:
        raise InputError(f"an extractor must give a row for each image, not shape {output.shape}")
    return tf.reduce_mean(output, axis=list(range(1, output.shape.rank - 1)))
