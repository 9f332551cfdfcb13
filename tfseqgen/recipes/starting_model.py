"""The model that `train` or `tune` starts from."""

from pathlib import Path
from typing import Any

import keras

from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator, refuse_pretrained_settings
from tfseqgen.recipes.generator_settings import GeneratorSettings
from tfseqgen.storage import is_path


def starting_model(model: Any, settings: GeneratorSettings, *names: str) -> Generator:
    """Return a generator as it is, or load the one that a name or a path stands for.

    Args:
        names: the settings that go to a pretrained model, beside `lora` and `chat`.
    """
    options = settings.given("lora", "chat", *names)
    if isinstance(model, Generator):
        refuse_pretrained_settings(**options)
        return model
    if not is_path(model):
        what = "a result: pass its .model" if hasattr(model, "model") else f"{model!r:.60}"
        raise InputError(f"expected a generator, its file or a pretrained model's name, not {what}")
    out = settings.out
    if (
        out is not None
        and Path(out).exists()
        and Path(model).exists()
        and Path(out).samefile(model)
    ):
        raise SettingError(f"{out}: is the model to tune; give `out` another name")
    keras.utils.set_random_seed(settings.random_seed)  # New adapters are random.
    return load_generator(model, **options)
