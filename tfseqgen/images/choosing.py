"""An extractor from what the user names."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen.engine.loading import load_keras_file
from tfseqgen.errors import InputError
from tfseqgen.images import inception_weights
from tfseqgen.images.dinov2 import Dinov2
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.inception import Inception
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.pretrained.weights import Stored, open_weights
from tfseqgen.storage import PathLike, is_keras_file

NAMES = ("keras", "2015")
_DINOV2_SIZES = ("hidden_size", "num_attention_heads", "num_hidden_layers", "patch_size")


def load_extractor(
    extractor: Any = "keras", *, weights: PathLike | None = None, batch_size: int | None = None
) -> Extractor:
    """Load a network once, to share it among metrics and comparisons.

    Args:
        extractor: "keras" for `keras.applications.InceptionV3`; "2015" for the network of the
            papers; timm's InceptionV3 or a DINOv2, as `hf://OWNER/NAME` or a folder; a `.keras`
            file; a Keras model; a callable; or an `Extractor`.
        weights: the file of the named network's weights. Without it, an InceptionV3 downloads.
        batch_size: as for `Extractor`.
    """
    if weights is not None and not Path(weights).is_file():
        raise InputError(f"{weights}: cannot read: No such file")
    if isinstance(extractor, str | int) and (name := str(extractor).lower()) in NAMES:
        is_2015 = name == "2015"
        read = inception_weights.weights_of_2015 if is_2015 else inception_weights.keras_weights
        inception = Inception(read(weights), "2015" if is_2015 else "Keras", batch_size)
        if weights is not None and not inception_weights.is_published(weights):
            inception.notes.append(
                f"{weights} is not the published file of this network's weights."
            )
        return inception
    if is_pretrained(extractor):
        if weights is not None:
            raise InputError(f"{extractor} has its own weights, and takes no others")
        return _pretrained_extractor(extractor, batch_size)
    if isinstance(extractor, str | Path):
        if not is_keras_file(extractor):
            raise InputError(
                "the extractor must be keras, 2015, hf://OWNER/NAME, a folder with a config.json "
                f"or a .keras file, not {extractor}"
            )
        model = load_keras_file(extractor, compile=False)
        if weights is not None:
            try:
                model.load_weights(weights)
            except (OSError, ValueError) as error:
                raise InputError(f"{weights}: not weights for {extractor}") from error
        return Extractor(model, batch_size=batch_size)
    if weights is not None:
        raise InputError("weights go only with an extractor that is given by name or as a file")
    if not isinstance(extractor, Extractor):
        return Extractor(extractor, batch_size=batch_size)
    if batch_size is not None:
        raise InputError("an Extractor keeps the batch_size that it was made with")
    return extractor


def _pretrained_extractor(name: PathLike, batch_size: int | None) -> Extractor:
    """Load an extractor from the Hugging Face hub, or from a folder in its format."""
    files = CheckpointFiles(name)
    with files.named_in_errors():
        config = files.read_json("config.json")
        kind = config.get("model_type") or config.get("architecture")
        if kind == "inception_v3":
            inputs = config.get("pretrained_cfg", {})
            if {*inputs.get("mean", [0.5]), *inputs.get("std", [0.5])} != {0.5}:
                raise InputError("an InceptionV3 must take pixels from -1 to 1, and it does not")
            take = functools.partial(_take, open_weights(files))
            classes = config.get("num_classes", 1000)
            return Inception(inception_weights.timm_weights(take, classes), "timm", batch_size)
        if kind == "dinov2":
            if missing := [size for size in _DINOV2_SIZES if size not in config]:
                raise InputError(f"its config.json has no {missing[0]}")
            if config.get("hidden_act", "gelu") != "gelu":
                raise InputError(f"its activation must be gelu, not {config['hidden_act']}")
            stored = {key.removeprefix("dinov2."): x for key, x in open_weights(files).items()}
            return Dinov2(config, functools.partial(_take, stored), batch_size)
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
