"""Extractors from the Hugging Face hub, or from a folder in its format."""

import functools

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.images.dinov2 import Dinov2
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.inception import Inception
from tfseqgen.images.inception_weights import timm_weights
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.weights import Stored, open_weights
from tfseqgen.storage import PathLike

_DINOV2_SIZES = ("hidden_size", "num_attention_heads", "num_hidden_layers", "patch_size")


def pretrained_extractor(name: PathLike) -> Extractor:
    files = CheckpointFiles(name)
    with files.named_in_errors():
        config = files.read_json("config.json")
        kind = config.get("model_type") or config.get("architecture")
        if kind == "inception_v3":
            inputs = config.get("pretrained_cfg", {})
            if {*inputs.get("mean", [0.5]), *inputs.get("std", [0.5])} != {0.5}:
                raise InputError("an InceptionV3 must take pixels from -1 to 1, and it does not")
            take = functools.partial(_take, open_weights(files))
            return Inception(timm_weights(take, config.get("num_classes", 1000)), "timm")
        if kind == "dinov2":
            if missing := [size for size in _DINOV2_SIZES if size not in config]:
                raise InputError(f"its config.json has no {missing[0]}")
            if config.get("hidden_act", "gelu") != "gelu":
                raise InputError(f"its activation must be gelu, not {config['hidden_act']}")
            stored = {key.removeprefix("dinov2."): x for key, x in open_weights(files).items()}
            return Dinov2(config, functools.partial(_take, stored))
        raise InputError(f"an extractor must be timm's inception_v3 or a dinov2, not a {kind}")


def _take(stored: Stored, name: str, *shape: int | None) -> np.ndarray:
    """Return a stored weight, checked against `shape`, in which None stands for any size."""
    if name not in stored:
        raise InputError(f"it has no weight {name}")
    weight = stored[name]().astype(np.float32)
    sizes = zip(shape, weight.shape, strict=False)
    if weight.ndim != len(shape) or any(wanted not in (None, size) for wanted, size in sizes):
        raise InputError(f"its weight {name} has the shape {weight.shape}, not {shape}")
    return weight
