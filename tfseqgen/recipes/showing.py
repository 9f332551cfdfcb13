"""The `show` recipe."""

import dataclasses
from typing import Any

from tfseqgen.engine.records.summary import ModelSummary
from tfseqgen.errors import InputError
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.settings import Settings, argument, recipe
from tfseqgen.storage import is_path


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShowSettings(Settings):
    """Print what a model is, and the runs that made it: their settings, data, parent and scores."""

    model: Any = argument("MODEL", "a .keras file or builtin://translator")


@recipe(ShowSettings)
def show(settings: ShowSettings) -> ModelSummary:
    """Return what a model is and how it was made. `model` may also be a model in memory."""
    model = settings.model
    if is_pretrained(model):
        raise InputError(
            f"{model}: is a Transformers checkpoint, whose record is its README.md; "
            "show reads .keras files"
        )
    if is_path(model):
        return ModelSummary.of_file(model)
    if not hasattr(model, "record"):
        raise InputError(f"expected a model or its file, not a {type(model).__name__}")

    import keras

    return ModelSummary.of_config(keras.saving.serialize_keras_object(model))
