"""Arrays of images in any range and layout, brought to one form."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from tfseqgen.errors import InputError
from tfseqgen.images.reading import BACKGROUND, ValueRange, rgb_pixels

_OVERSHOOT = 0.01  # Of the range: interpolation and rounding leave this much, and it is clipped.
_NO_PIXELS = "have no pixels: their height, width or depth is 0"


def check_value_range(value_range: Any) -> ValueRange | None:
    if value_range is None:
        return None
    try:
        low, high = map(float, value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"value_range must be (low, high), such as (0, 1), not {value_range!r}")
    return low, high


def standard_pixels(images: Any, value_range: ValueRange | None) -> tf.Tensor:
    """Convert images to float32 from 0 to 255, [batch, height, width, 1 or 3].

    Rows of vectors pass unchanged.
    """
    images = images if tf.is_tensor(images) else _as_tensor(images)
    images = with_pixels(images)
    if images.shape.rank == 2:
        return images
    images = _channels_last(images)
    if value_range is None and images.dtype != tf.uint8:
        raise InputError(
            f"{images.dtype.name} pixels need their value range stated (value_range=, or "
            "--value-range LOW HIGH), such as 0 to 1, -1 to 1 or 0 to 255"
        )
    low, high = value_range or (0.0, 255.0)
    is_whole = images.dtype.is_integer
    images = tf.cast(images, tf.float32)
    if value_range is None:
        return _on_background(images)

    def check(least: float, most: float, count: int) -> bool:
        _check_range(float(least), float(most), int(count), is_whole, low, high)
        return True

    # The sum carries a NaN through, which a minimum might not.
    least = tf.reduce_min(images) + 0 * tf.reduce_sum(images)
    summary = [least, tf.reduce_max(images), tf.shape(images)[0]]
    checks = []
    if tf.executing_eagerly():
        check(*summary)
    else:
        checks.append(tf.numpy_function(check, summary, tf.bool))
    with tf.control_dependencies(checks):
        return _on_background(tf.clip_by_value((images - low) * (255 / (high - low)), 0.0, 255.0))


def with_pixels(images: tf.Tensor) -> tf.Tensor:
    """Return a batch, or raise if its images have an axis of length 0. No images is no mistake."""
    shape = images.shape
    if not shape.rank or shape[0] == 0:
        return images
    if 0 in shape[1:].as_list():
        raise InputError(f"images of shape {shape} {_NO_PIXELS}")
    if shape[1:].is_fully_defined():
        return images
    # In a graph that takes any size, it shows only at run time.
    is_fine = (tf.shape(images)[0] == 0) | (tf.size(images, tf.int64) > 0)
    check = tf.debugging.Assert(is_fine, [f"the images {_NO_PIXELS}", tf.shape(images)], 4)
    with tf.control_dependencies([check]):
        return tf.identity(images)


def has_alpha(shape: tuple[int, ...]) -> bool:
    """Whether a batch of this shape is RGBA."""
    return len(shape) == 4 and shape[3] == 4 and shape[1] not in (1, 3)


def _on_background(images: tf.Tensor) -> tf.Tensor:
    if images.shape[3] != 4:
        return images
    opacity = images[..., 3:] / 255
    return images[..., :3] * opacity + BACKGROUND * (1 - opacity)


def _as_tensor(images: Any) -> tf.Tensor:
    if isinstance(images, list | tuple):
        images = [rgb_pixels(x, "an image") if isinstance(x, Image.Image) else x for x in images]
    try:
        array = np.asarray(images)
    except ValueError as error:
        raise InputError("the images of one batch must have one size") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"images must be an array of numbers, not of {array.dtype}")
    if array.dtype.type is np.longdouble:
        array = array.astype(np.float64)
    # TensorFlow takes only the machine's own byte order.
    return tf.convert_to_tensor(array.astype(array.dtype.newbyteorder("="), copy=False))


def _channels_last(images: tf.Tensor) -> tf.Tensor:
    shape = images.shape
    if shape.rank == 3 and shape[2] not in (1, 3, 4):
        return images[..., None]
    if shape.rank == 4 and shape[3] in (1, 3):
        return images
    if shape.rank == 4 and shape[1] in (1, 3):
        return tf.transpose(images, [0, 2, 3, 1])
    if has_alpha(shape):
        return images
    raise InputError(
        f"images of shape {shape} are not a batch: expected [count, height, width, channels], "
        "[count, channels, height, width] or [count, height, width], with 1 or 3 channels"
    )


def _check_range(
    least: float, most: float, count: int, whole: bool, low: float, high: float
) -> None:
    if not count:
        return
    if not (math.isfinite(least) and math.isfinite(most)):
        raise InputError("the images hold NaN or infinite pixels")
    slack = _OVERSHOOT * (high - low)
    outside = least < low - slack or most > high + slack
    # Inside the stated range, yet filling a smaller usual one. One bright image proves nothing.
    unit_as_bytes = high - low > 100 and not whole and 0.25 < most <= 1.01
    unit_as_signed = low == -high and 0 <= least < 0.05 * high < 0.9 * high < most and count >= 4
    if outside or unit_as_bytes or unit_as_signed:
        raise InputError(
            f"the pixels run from {least:.4g} to {most:.4g}, "
            f"which contradicts the stated value range of {low:g} to {high:g}"
        )
