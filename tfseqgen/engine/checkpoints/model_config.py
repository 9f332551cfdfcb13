"""A model's configuration as a checkpoint holds it, and the model that it describes."""

import json
import zlib
from typing import Any

import keras
import numpy as np

from tfseqgen.engine.checkpoints.fingerprints import without_history

Config = dict[str, Any]


def config_of(model: keras.Model) -> Config | None:
    """Return what Keras needs to build a model anew, or None if the model could not be saved."""
    try:
        config = keras.saving.serialize_keras_object(model)
    except (NotImplementedError, TypeError):  # A user's own part, which their script builds.
        return None
    config.pop("compile_config", None)
    return without_history(config)


def pack_config(config: Config | None) -> np.ndarray:
    """Return a config as compressed bytes. A pretrained tokenizer makes it megabytes long."""
    return np.frombuffer(zlib.compress(json.dumps(config).encode(), level=1), np.uint8)


def unpack_config(packed: np.ndarray) -> Config | None:
    """Return the config that `pack_config` was given."""
    return json.loads(zlib.decompress(packed.tobytes()))


def build_model(config: Config) -> Any:
    """Return a model with new weights. No code in the config is run."""
    return keras.saving.deserialize_keras_object(config, safe_mode=True)
