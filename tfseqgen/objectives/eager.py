import contextlib
from collections.abc import Iterator

import tensorflow as tf


@contextlib.contextmanager
def eagerly(enabled: bool = True) -> Iterator[None]:
    """Run compiled functions op by op. For a single call, that is quicker than tracing them."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(enabled or before)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)
