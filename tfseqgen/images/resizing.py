"""Antialiased resizing, on any device."""

import tensorflow as tf

from tfseqgen.ops import device


def antialiased(pixels: tf.Tensor, size: tuple[int, int], method: str = "bilinear") -> tf.Tensor:
    """Resize images [batch, height, width, channels] as `tf.image.resize` does with antialiasing.

    That op has no GPU kernel. It is linear along each axis, so there it is two matrix products.
    """
    if not device.has_gpu():
        return tf.image.resize(pixels, size, method, antialias=True)
    rows, columns = (_weights(tf.shape(pixels)[1 + axis], size[axis], method) for axis in (0, 1))
    resized = tf.einsum("yh,bhwc,xw->byxc", rows, tf.cast(pixels, tf.float32), columns)
    return tf.ensure_shape(resized, [None, *size, pixels.shape[3]])


def _weights(before: tf.Tensor, after: int, method: str) -> tf.Tensor:
    """Return what each old place adds to each new one, [after, before]."""
    with tf.device("CPU:0"):
        impulses = tf.eye(before)[:, None]  # One pixel wide, with a channel for each place.
        return tf.image.resize(impulses, (after, 1), method, antialias=True)[:, 0]
