"""InceptionV3 for inference alone: batch normalisation folded in, and a few images at a time."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.images.extractor import Extractor
from tfseqgen.images.inception_layout import LAST_POOL, LAYOUT, Conv, Fork, Pooled, Step
from tfseqgen.ops.graphs import compiled
from tfseqgen.results.origin import Origin

SIZE = 299
_EPSILON = 1e-3
_IMAGES_AT_ONCE = 4  # Their activations stay in the cache.


class ConvWeights(NamedTuple):
    kernel: np.ndarray  # [height, width, inputs, filters]
    gamma: np.ndarray
    beta: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class InceptionWeights(NamedTuple):
    convs: dict[str, ConvWeights]
    classifier: np.ndarray  # [2048, classes]
    classifier_bias: np.ndarray
    digest: str


class Inception(Extractor):
    """Keras's InceptionV3 or, with `as_in_2015`, the papers' own resize, range and last pool."""

    def __init__(self, weights: InceptionWeights, *, as_in_2015: bool) -> None:
        super().__init__(
            self._in_pieces,
            image_size=(SIZE, SIZE),
            input_range=(-1, 127 / 128) if as_in_2015 else (-1, 1),
            name="InceptionV3 of 2015" if as_in_2015 else "InceptionV3 of Keras",
        )
        self.as_in_2015 = as_in_2015
        self.channels = 3
        self.gives_classes = True
        self._digest = weights.digest
        with tf.init_scope():
            self._convs = {name: _folded(conv) for name, conv in weights.convs.items()}
            self._classifier = tf.constant(weights.classifier), tf.constant(weights.classifier_bias)
        self._run = compiled(self._in_pieces, tf.TensorSpec([None, SIZE, SIZE, 3], tf.float32))

    def origin(self) -> Origin:
        method = "TensorFlow 1 bilinear" if self.as_in_2015 else "bilinear, antialiased"
        return Origin(self.name, self._digest, f"{method}, {SIZE}x{SIZE}")

    def _interpolate(self, pixels: tf.Tensor) -> tf.Tensor:
        if not self.as_in_2015:
            return super()._interpolate(pixels)
        return tf.raw_ops.ResizeBilinear(images=pixels, size=(SIZE, SIZE), half_pixel_centers=False)

    def _in_pieces(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def pooled(start: tf.Tensor, features: tf.TensorArray) -> tuple:
            maps = self._apply(LAYOUT, images[start : start + _IMAGES_AT_ONCE])
            piece = tf.reduce_mean(maps, axis=[1, 2])
            return start + _IMAGES_AT_ONCE, features.write(start // _IMAGES_AT_ONCE, piece)

        count = tf.shape(images)[0]
        pieces = -(-count // _IMAGES_AT_ONCE)
        empty = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=[None, 2048])
        _, filled = tf.while_loop(
            lambda start, _: start < count, pooled, (0, empty), parallel_iterations=2
        )
        features = filled.concat()
        kernel, bias = self._classifier
        return tf.cast(features, tf.float64), tf.cast(features @ kernel + bias, tf.float64)

    def _apply(self, steps: list[Step], maps: tf.Tensor) -> tf.Tensor:
        for step in steps:
            if isinstance(step, Conv):
                kernel, bias = self._convs[step.name]
                maps = tf.nn.conv2d(maps, kernel, step.stride, step.padding)
                maps = tf.nn.relu(tf.nn.bias_add(maps, bias))
            elif isinstance(step, Fork):
                maps = tf.concat([self._apply(branch, maps) for branch in step.branches], axis=3)
            elif not isinstance(step, Pooled):
                maps = tf.nn.max_pool2d(maps, 3, 2, "VALID")
            elif self.as_in_2015 and step.conv.name == LAST_POOL:
                maps = self._apply([step.conv], tf.nn.max_pool2d(maps, 3, 1, "SAME"))
            else:  # Averaging commutes with a 1x1 convolution, and is cheaper on its few channels.
                kernel, bias = self._convs[step.conv.name]
                maps = tf.nn.bias_add(tf.nn.conv2d(maps, kernel, 1, "SAME"), bias)
                maps = tf.nn.relu(tf.nn.avg_pool2d(maps, 3, 1, "SAME"))
        return maps


def _folded(conv: ConvWeights) -> tuple[tf.Tensor, tf.Tensor]:
    scale = conv.gamma / np.sqrt(conv.variance.astype(np.float64) + _EPSILON)
    kernel, bias = conv.kernel * scale, conv.beta - conv.mean * scale
    return tf.constant(kernel.astype(np.float32)), tf.constant(bias.astype(np.float32))
