"""The model that `train` or `tune` starts from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator, refuse_pretrained_settings
from tfseqgen.recipes.values import is_path

_FOR_LOADING = ("lora", "chat", "max_length", "dropout")


def starting_model(model: Any, given: Mapping[str, Any], seed: int) -> Generator:
    """A generator as it is, or the one that a name or a path stands for."""
    settings = {name: given[name] for name in _FOR_LOADING if name in given}
    if isinstance(model, Generator):
        refuse_pretrained_settings(**settings)
        return model
    if not is_path(model):
        found = "a result: pass its .model" if hasattr(model, "model") else f"{model!r:.60}"
        raise InputError(
            f"expected a generator, its file or a pretrained model's name, not {found}"
        )
    out = given.get("out")
    if (
        out is not None
        and Path(out).exists()
        and Path(model).exists()
        and Path(out).samefile(model)
    ):
        raise SettingError(f"{out}: is the model to tune; give `out` another name")
    keras.utils.set_random_seed(seed)  # New adapters are random.
    return load_generator(model, **settings)
