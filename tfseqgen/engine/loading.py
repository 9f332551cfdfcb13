"""Opening `.keras` files, with errors that name the file and the cause."""

import zipfile
from pathlib import Path

import keras

from tfseqgen.engine.stored_model import StoredModel
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike, is_keras_file

_BUILT_IN = "builtin://"
_PACKAGE = Path(__file__).parents[1]


def load(path: PathLike) -> StoredModel:
    """Open a saved model as `keras.saving.load_model` does in safe mode, with clearer errors.

    `builtin://translator` is the English to French model that comes with the package.
    """
    if str(path).startswith(_BUILT_IN):
        path = _built_in(str(path))
    model = load_keras_file(path, compile=True)
    if not isinstance(model, StoredModel):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a tfseqgen model")
    return model


def _built_in(name: str) -> Path:
    if name != f"{_BUILT_IN}translator":
        raise InputError(f"{name}: the only model that is built in is {_BUILT_IN}translator")
    # An installed package holds the folder, and a clone has it beside the package.
    root = _PACKAGE if (_PACKAGE / "saved_models").is_dir() else _PACKAGE.parent
    return root / "saved_models" / "translator.keras"


def load_keras_file(path: PathLike, *, compile: bool) -> keras.Model:
    """Return the Keras model in a file, once the file has passed its checksums."""
    if str(path).startswith("hf://") or Path(path, "config.json").is_file():
        raise InputError(f"{path}: is no .keras file; in Python, from_pretrained opens it")
    if Path(path).is_dir():
        raise InputError(f"{path}: is a folder with no config.json; give the .keras file")
    if not Path(path).exists():
        raise InputError(f"{path}: cannot read: No such file or directory")
    # Keras goes by the suffix, which a link or its target may lack.
    names = [name for name in (Path(path).absolute(), Path(path).resolve()) if is_keras_file(name)]
    if not (names and Path(path).is_file() and zipfile.is_zipfile(path)):
        raise InputError(f"{path}: not a .keras model, or a damaged one")
    try:
        with zipfile.ZipFile(path) as archive:  # Keras reads the weights past their checksum.
            if damaged := archive.testzip():
                raise InputError(f"its {damaged} is damaged")
        return keras.saving.load_model(names[0], compile=compile, safe_mode=True)
    except Exception as error:  # Keras, zipfile and HDF5 each have their own for a bad file.
        cause: BaseException = error
        while cause.__context__ is not None and not isinstance(cause, InputError):
            cause = cause.__context__
        reason = str(cause).strip().partition("\n")[0].partition(" Full object config")[0][:300]
        raise InputError(f"{path}: cannot load the model: {reason}") from error
