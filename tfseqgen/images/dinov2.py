"""DINOv2 (Oquab et al., 2023) for inference alone. The features are the class token's state."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.images.extractor import Extractor, hash_arrays, in_pieces
from tfseqgen.images.resizing import antialiased
from tfseqgen.ops.graphs import compiled
from tfseqgen.results.statistics import Origin

SIZE = 224
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Affine(NamedTuple):
    kernel: tf.Tensor
    bias: tf.Tensor

    def __call__(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(rows @ self.kernel, self.bias)


class Block(NamedTuple):
    """One Transformer block's projections, with its norms' and layers' scales folded into them."""

    query: Affine
    key: Affine
    value: Affine
    output_projection: Affine
    up_projection: Affine
    down_projection: Affine


class Dinov2(Extractor):
    """The DINOv2 feature extractor.

    `config` is that of Transformers, and `take` gives a weight by its name and shape.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        take: Callable[..., np.ndarray],
        batch_size: int | None = None,
    ) -> None:
        self._width, self._heads = config["hidden_size"], config["num_attention_heads"]
        self._patch, self._epsilon = config["patch_size"], config.get("layer_norm_eps", 1e-6)
        self._is_gated = config.get("use_swiglu_ffn", False)
        super().__init__(
            self._features,
            image_size=(SIZE, SIZE),
            input_range=(0, 1),
            name=f"DINOv2 of width {self._width}",
            batch_size=batch_size,
        )
        self.channels = 3
        self.width = self._width
        digests = []

        def read(name: str, *shape: int | None) -> np.ndarray:
            weight = take(name, *shape)
            digests.append(hash_arrays([weight]))
            return weight

        with tf.init_scope():
            self._read_embeddings(read)
            self._blocks = [self._block(read, x) for x in range(config["num_hidden_layers"])]
            self._last_norm = [read(f"layernorm.{x}", self._width) for x in ("weight", "bias")]
        self._digest = hash_arrays([np.array(digests, "S")])
        self._run = compiled(self._features, tf.TensorSpec([None, SIZE, SIZE, 3]))

    def origin(self) -> Origin:
        return Origin(self.name, self._digest, f"bicubic, antialiased, {SIZE}x{SIZE}")

    def require_classes(self) -> None:
        raise InputError("the Inception Score needs a classifier, and DINOv2 is none")

    def _interpolate(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(antialiased(pixels, (SIZE, SIZE), "bicubic"), 0, 255)

    def _read_embeddings(self, read: Callable[..., np.ndarray]) -> None:
        width, patch = self._width, self._patch
        projection = "embeddings.patch_embeddings.projection"
        kernel = read(f"{projection}.weight", width, 3, patch, patch)
        self._projection = tf.constant(kernel.transpose(2, 3, 1, 0))
        [positions] = read("embeddings.position_embeddings", 1, None, width)
        side = math.isqrt(len(positions) - 1)
        resize = _bicubic_weights(side, SIZE // patch)
        grid = positions[1:].reshape(side, side, width)
        grid = np.einsum("ai,bj,ijw->abw", resize, resize, grid, optimize=True)
        self._positions = tf.constant(grid + read(f"{projection}.bias", width), tf.float32)
        self._class_token = tf.constant(read("embeddings.cls_token", 1, 1, width) + positions[0])

    def _block(self, read: Callable[..., np.ndarray], number: int) -> Block:
        def part(name: str, *shape: int | None) -> np.ndarray:
            return read(f"encoder.layer.{number}.{name}", *shape).astype(np.float64)

        def after_norm(norm: str, name: str, times: float = 1.0) -> Affine:
            kernel = part(f"{name}.weight", None, self._width).T
            bias = part(f"{name}.bias", kernel.shape[1])
            bias += part(f"{norm}.bias", self._width) @ kernel
            kernel *= part(f"{norm}.weight", self._width)[:, None]
            return _affine(kernel * times, bias * times)

        def before_scale(name: str, scale: str) -> Affine:
            times = part(f"{scale}.lambda1", self._width)
            kernel = part(f"{name}.weight", self._width, None).T
            return _affine(kernel * times, part(f"{name}.bias", self._width) * times)

        up_projection, down_projection = (
            ("weights_in", "weights_out") if self._is_gated else ("fc1", "fc2")
        )
        return Block(
            after_norm("norm1", "attention.attention.query", (self._width / self._heads) ** -0.5),
            after_norm("norm1", "attention.attention.key"),
            after_norm("norm1", "attention.attention.value"),
            before_scale("attention.output.dense", "layer_scale1"),
            after_norm("norm2", f"mlp.{up_projection}"),
            before_scale(f"mlp.{down_projection}", "layer_scale2"),
        )

    def _features(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features = in_pieces(
            self._class_states, images, at_once=self.batch_size or 2, width=self._width
        )
        return (tf.cast(features, tf.float64),) * 2

    def _class_states(self, images: tf.Tensor) -> tf.Tensor:
        count = tf.shape(images)[0]
        images = (images - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        patches = tf.nn.conv2d(images, self._projection, self._patch, "VALID") + self._positions
        patches = tf.reshape(patches, [count, -1, self._width])
        tokens = tf.concat([tf.tile(self._class_token, [count, 1, 1]), patches], axis=1)
        states = tf.reshape(tokens, [-1, self._width])

        def class_rows(rows: tf.Tensor) -> tf.Tensor:
            return tf.reshape(rows, [count, -1, self._width])[:, 0]

        def by_head(rows: tf.Tensor) -> tf.Tensor:
            heads = tf.reshape(rows, [count, -1, self._heads, self._width // self._heads])
            return tf.transpose(heads, [0, 2, 1, 3])

        for block in self._blocks:
            query_rows = normed = self._standardised(states)
            if block is self._blocks[-1]:  # Nothing reads the patches after this.
                states, query_rows = class_rows(states), class_rows(normed)
            queries, keys = by_head(block.query(query_rows)), by_head(block.key(normed))
            weights = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True))
            mixed = tf.transpose(weights @ by_head(block.value(normed)), [0, 2, 1, 3])
            states += block.output_projection(tf.reshape(mixed, [-1, self._width]))
            states += block.down_projection(
                self._activated(block.up_projection(self._standardised(states)))
            )
        scale, shift = self._last_norm
        return self._standardised(states) * scale + shift

    def _standardised(self, rows: tf.Tensor) -> tf.Tensor:
        centred = rows - tf.reduce_mean(rows, axis=1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self._epsilon)

    def _activated(self, rows: tf.Tensor) -> tf.Tensor:
        if not self._is_gated:
            return tf.nn.gelu(rows)
        gates, values = tf.split(rows, 2, axis=1)
        return tf.nn.silu(gates) * values


def _affine(kernel: np.ndarray, bias: np.ndarray) -> Affine:
    return Affine(tf.constant(kernel.astype(np.float32)), tf.constant(bias.astype(np.float32)))


def _bicubic_weights(old: int, new: int) -> np.ndarray:
    """Return the [new, old] matrix of PyTorch's bicubic resize, which differs from TensorFlow's."""
    sharpness = -0.75
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gaps = np.abs(taps - centres[:, None])
    near = (sharpness + 2) * gaps**3 - (sharpness + 3) * gaps**2 + 1
    far = sharpness * (gaps**3 - 5 * gaps**2 + 8 * gaps - 4)
    weights = np.zeros((new, old))
    places = np.arange(new)[:, None], taps.clip(0, old - 1)
    np.add.at(weights, places, np.where(gaps <= 1, near, far))
    return weights
