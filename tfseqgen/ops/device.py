"""What kind of device the work runs on."""

from tfseqgen.ops.deferred import tf


def has_gpu() -> bool:
    """Return whether TensorFlow can see a GPU. Asking does not start its runtime."""
    return bool(tf.config.get_visible_devices("GPU"))
