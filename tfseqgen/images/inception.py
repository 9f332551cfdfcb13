"""InceptionV3 for inference alone: batch normalisation folded in, and a few images at a time."""

from typing import Literal, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.images.extractor import Extractor, in_pieces
from tfseqgen.images.inception_layout import LAST_POOL, LAYOUT, Conv, Fork, Pooled, Step
from tfseqgen.ops.graphs import compiled
from tfseqgen.results.statistics import Origin

SIZE = 299
_WIDTH = 2048
_EPSILON = 1e-3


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
    """The InceptionV3 of `maker`: "Keras", "timm", or "2015" for the papers'.

    timm's average pools count their padding. The papers' has its own resize, range and last pool.
    """

    def __init__(
        self,
        weights: InceptionWeights,
        maker: Literal["Keras", "timm", "2015"],
        batch_size: int | None = None,
    ) -> None:
        super().__init__(
            self._features_and_logits,
            image_size=(SIZE, SIZE),
            input_range=(-1, 127 / 128) if maker == "2015" else (-1, 1),
            name=f"InceptionV3 of {maker}",
            batch_size=batch_size,
        )
        self.as_in_2015 = maker == "2015"
        self._counts_padding = maker == "timm"
        self.channels = 3
        self.width = _WIDTH
        self.gives_classes = True
        self._digest = weights.digest
        with tf.init_scope():
            self._convs = {name: _folded(conv) for name, conv in weights.convs.items()}
            self._classifier = tf.constant(weights.classifier), tf.constant(weights.classifier_bias)
        self._run = compiled(self._features_and_logits, tf.TensorSpec([None, SIZE, SIZE, 3]))

    def origin(self) -> Origin:
        method = "TensorFlow 1 bilinear" if self.as_in_2015 else "bilinear, antialiased"
        return Origin(self.name, self._digest, f"{method}, {SIZE}x{SIZE}")

    def _interpolate(self, pixels: tf.Tensor) -> tf.Tensor:
        if not self.as_in_2015:
            return super()._interpolate(pixels)
        return tf.raw_ops.ResizeBilinear(images=pixels, size=(SIZE, SIZE), half_pixel_centers=False)

    def _features_and_logits(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def pooled(piece: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(self._apply(LAYOUT, piece), axis=[1, 2])

        features = in_pieces(pooled, images, at_once=self.batch_size or 4, width=_WIDTH)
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
            else:
                maps = self._averaged(step.conv, maps)
        return maps

    def _averaged(self, conv: Conv, maps: tf.Tensor) -> tf.Tensor:
        """Averaging commutes with a 1x1 convolution, and is cheaper on its few channels."""
        kernel, bias = self._convs[conv.name]
        maps = tf.nn.conv2d(maps, kernel, 1, "SAME")
        if self._counts_padding:
            maps = tf.nn.avg_pool2d(tf.pad(maps, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 1, "VALID")
        else:
            maps = tf.nn.avg_pool2d(maps, 3, 1, "SAME")
        return tf.nn.relu(tf.nn.bias_add(maps, bias))


def _folded(conv: ConvWeights) -> tuple[tf.Tensor, tf.Tensor]:
    scale = conv.gamma / np.sqrt(conv.variance.astype(np.float64) + _EPSILON)
    kernel, bias = conv.kernel * scale, conv.beta - conv.mean * scale
    return tf.constant(kernel.astype(np.float32)), tf.constant(bias.astype(np.float32))
