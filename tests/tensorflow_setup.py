"""TensorFlow as it suits tiny models. `pytest docs` runs without any of this, as a user would."""

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context


def set_up():
    """Must come before the first op."""
    # Each worker has one core, on which further threads would only spin while they wait.
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
    )
    # Half of an eager step goes on wrapping each op in a function, anew after every seeding.
    # The switch is private, and without it the tests are only slower.
    if switch := getattr(pywrap_tfe, "TFE_ContextSetRunEagerOpAsFunction", None):
        context.ensure_initialized()
        switch(context.context()._handle, False)
