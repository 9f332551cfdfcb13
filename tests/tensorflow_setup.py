"""TensorFlow as it suits tiny models. `pytest docs` runs without any of this, as a user would."""

import functools

import keras
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context
from tensorflow.python.framework import ops


def set_up():
    """Must come before the first op."""
    # Each worker has one core, on which further threads would only spin while they wait.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    # Each call goes through these filters, and a failing test is better off with its whole stack.
    tf.debugging.disable_traceback_filtering()
    keras.config.disable_traceback_filtering()
    # Tracing stores a stack with every op, and pytest's stacks are deep.
    ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)
    # Half of an eager step goes on wrapping each op in a function, anew after every seeding.
    # The switch is private, and without it the tests are only slower.
    if switch := getattr(pywrap_tfe, "TFE_ContextSetRunEagerOpAsFunction", None):
        context.ensure_initialized()
        switch(context.context()._handle, False)
