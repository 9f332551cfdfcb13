"""`--strategy`: the devices and the processes that a command trains on."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfseqgen.engine import workers
from tfseqgen.errors import InputError
from tfseqgen.recipes.outputs import note


@contextlib.contextmanager
def distributed(name: str) -> Iterator[None]:
    """Enter a strategy's scope. Every worker runs the command, and only the chief prints."""
    strategy = _mirrored() if name == "mirrored" else _multi_worker()
    count = strategy.num_replicas_in_sync
    note(f"Sharing each batch among {count} {'replica' if count == 1 else 'replicas'}.")
    with strategy.scope(), contextlib.ExitStack() as stack:
        if not workers.is_chief(strategy):
            nowhere = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            stack.enter_context(contextlib.redirect_stdout(nowhere))
        try:
            yield
        except tf.errors.OpError as error:
            if not (workers.are_several(strategy) and "ollective" in error.message):
                raise
            raise InputError("lost touch with another worker; start them all again") from error


def _mirrored() -> tf.distribute.Strategy:
    if tf.config.list_logical_devices("GPU"):
        return tf.distribute.MirroredStrategy()
    devices = [device.name for device in tf.config.list_logical_devices("CPU")]
    return tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice())


def _own_address() -> str:
    """Return this worker's address in TF_CONFIG, as TensorFlow itself reads it."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        return resolver.cluster_spec().task_address(resolver.task_type, resolver.task_id)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            "--strategy multi-worker needs TF_CONFIG, such as "
            '{"cluster": {"worker": ["one:2222", "two:2222"]}, '
            '"task": {"type": "worker", "index": 0}}'
        ) from error


def _multi_worker() -> tf.distribute.Strategy:
    address = _own_address()
    note(f"Waiting at {address} for the other workers.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"TF_CONFIG: cannot start the worker at {address}: {cause}") from error
