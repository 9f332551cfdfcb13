"""Keys that seed noise, so that a row's noise does not depend on its batch."""

from __future__ import annotations

from tfseqgen.ops.deferred import tf


def mix_keys(*keys: tf.Tensor) -> tf.Tensor:
    """Hash a vector of integers, and further vectors or scalars, to one int64 for each row."""
    columns = [tf.broadcast_to(tf.cast(key, tf.int64), tf.shape(keys[0])) for key in keys]
    return tf.bitcast(tf.fingerprint(tf.stack(columns, axis=1)), tf.int64)


def text_hashes(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**62)
