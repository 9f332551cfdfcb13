"""`--strategy`: the devices and the processes that a command trains on."""

import argparse
import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfseqgen.cli import arguments as kinds
from tfseqgen.engine import workers
from tfseqgen.errors import InputError

STRATEGIES = ("mirrored", "multi-worker")


@contextlib.contextmanager
def distributed(arguments: argparse.Namespace) -> Iterator[None]:
    """Every worker runs the whole command inside this, and only the chief's result is kept."""
    name = getattr(arguments, "strategy", None)
    if name is None:
        yield
        return
    strategy = _mirrored() if name == "mirrored" else _multi_worker()
    count = strategy.num_replicas_in_sync
    kinds.note(f"Sharing each batch among {count} replica{'s' * (count > 1)}.")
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


def _multi_worker() -> tf.distribute.Strategy:
    try:
        settings = json.loads(os.environ["TF_CONFIG"])
        task = settings["task"]
        address = settings["cluster"][task["type"]][task["index"]]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            "--strategy multi-worker needs TF_CONFIG, such as "
            '{"cluster": {"worker": ["one:2222", "two:2222"]}, '
            '"task": {"type": "worker", "index": 0}}'
        ) from error
    kinds.note(f"Waiting at {address} for the other workers.")
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"TF_CONFIG: cannot start the worker at {address}: {cause}") from error
