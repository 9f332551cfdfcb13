"""Small copies of images: to show in a report, and to find near copies by."""

import io

import numpy as np
import tensorflow as tf
from PIL import Image

_SIDE = 96
_SKETCH_SIDE = 16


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
