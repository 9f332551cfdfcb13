"""Summaries of a model's state that depend on neither the names nor the order of its weights."""

import contextlib
import io
import re
import warnings
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

import tfseqgen as tsg


def checksum(weights):
    """Return a sum that a change in any one value would change."""
    return sum(float(np.sin(7 * weight.numpy().astype("float64")).sum()) for weight in weights)


def slot_checksum(optimizer):
    """Return a sum over <weight, slot>, which changes if a slot belongs to another weight."""
    weights = optimizer._trainable_variables
    total = 0.0
    for name, slots in vars(optimizer).items():
        is_slots = isinstance(slots, list) and len(slots) == len(weights)
        if is_slots and name not in ("_variables", "_trainable_variables"):
            for weight, slot in zip(weights, slots, strict=True):
                if slot is not None:  # The root gives small second moments a say.
                    total += float(np.sum(weight.numpy() * np.cbrt(slot.numpy(), dtype="float64")))
    return total


def training_state(model):
    """Return checksums of the trainable weights and of every optimizer, and their step counts."""
    optimizers = {
        id(value): value
        for layer in model._flatten_layers()
        for value in vars(layer).values()
        if isinstance(value, keras.optimizers.Optimizer) and value.built
    }.values()
    return [
        checksum(model.trainable_weights),
        sum(map(slot_checksum, optimizers)),
        sum(int(optimizer.iterations.numpy()) for optimizer in optimizers),
    ]


def state_on_resuming(run):
    """Call `run` to its end. Return the step that it resumed from, and its state at that step."""
    states = []
    begin_step = keras.callbacks.CallbackList.on_train_batch_begin

    def record(callbacks, *arguments, **keywords):
        if not states and "Resumed from step" in messages.getvalue():
            states.append(training_state(callbacks.model))
        begin_step(callbacks, *arguments, **keywords)

    with (
        mock.patch.object(keras.callbacks.CallbackList, "on_train_batch_begin", record),
        contextlib.redirect_stderr(io.StringIO()) as messages,
    ):
        run()
    assert states, messages.getvalue()
    return [int(re.findall(r"Resumed from step (\d+)", messages.getvalue())[0]), *states[0]]


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_after(steps):
    outcomes = [None] * steps + [Killed]
    with (
        mock.patch.object(tsg.callbacks.Checkpoint, "is_due", True),
        mock.patch.object(
            keras.callbacks.CallbackList, "on_train_batch_begin", side_effect=outcomes
        ),
        contextlib.suppress(Killed),
    ):
        yield


@contextlib.contextmanager
def briefly(eagerly=True):
    """Two epochs of a reward model are enough, and a few steps are quicker without a graph."""
    tf.config.run_functions_eagerly(eagerly)
    keras.config.set_max_epochs(2)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        keras.config.set_max_epochs(None)
        tf.config.run_functions_eagerly(False)
