"""Opening `.keras` files, with errors that name the file and the cause."""

import dataclasses
import zipfile

import keras

from tfseqgen.engine.paths import keras_file
from tfseqgen.engine.public_names import public_name
from tfseqgen.engine.records.record import Parent
from tfseqgen.engine.stored_model import StoredModel
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike, file_sha256


def load(path: PathLike, *, compile: bool = True) -> StoredModel:
    """Open a saved model as `keras.saving.load_model` does in safe mode, with clearer errors.

    `builtin://translator` is the English to French model that comes with the package.

    Args:
        compile: False leaves out the optimizer's state, which is quicker if you will not train.
    """
    model = load_keras_file(path, compile=compile)
    if not isinstance(model, StoredModel):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a tfseqgen model")
    trained = model.trained_model() if hasattr(model, "trained_model") else model
    parent = Parent(public_name(str(path)), file_sha256(keras_file(path)), "file")
    trained.record = dataclasses.replace(trained.record, loaded_from=parent)
    return model


def load_keras_file(path: PathLike, *, compile: bool) -> keras.Model:
    """Return the Keras model in a file, once the file has passed its checksums."""
    file = keras_file(path)
    try:
        with zipfile.ZipFile(file) as archive:  # Keras reads the weights past their checksum.
            if damaged := archive.testzip():
                raise InputError(f"its {damaged} is damaged")
        return keras.saving.load_model(file, compile=compile, safe_mode=True)
    except Exception as error:  # Keras, zipfile and HDF5 each have their own for a bad file.
        cause: BaseException = error
        while cause.__context__ is not None and not isinstance(cause, InputError):
            cause = cause.__context__
        reason = str(cause).strip().partition("\n")[0].partition(" Full object config")[0][:300]
        raise InputError(f"{path}: cannot load the model: {reason}") from error
