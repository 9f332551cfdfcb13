"""Checks on the places where a model and its export are, or go. They need no TensorFlow."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

from tfseqgen import storage
from tfseqgen.errors import InputError

NOTE_FILE = "signatures.txt"
_BUILT_IN = "builtin://"
_PACKAGE = Path(__file__).parents[1]
_PARTS = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|variables(/variables\.(index|data-\d+-of-\d+))?"
)
# What stands beside the export of a pretrained model.
_TOKENIZER_PARTS = re.compile(
    r"(tokenizer|tokenizer_config|special_tokens_map|vocab)\.json|(source|target)\.spm"
    r"|chat_template\.jinja|" + re.escape(NOTE_FILE)
)


def keras_file(name: storage.PathLike) -> Path:
    """Return the `.keras` file that a path or a `builtin://` name stands for, or refuse it."""
    path = _built_in(str(name)) if str(name).startswith(_BUILT_IN) else Path(name)
    if (path / "tfseqgen.json").is_file():
        raise InputError(f"{name}: is an export; in Python, models.ExportedGenerator opens it")
    if path.suffix == ".gguf" or (path / "model.gguf").is_file():
        raise InputError(f"{name}: is for llama.cpp or Ollama to run; give the .keras file")
    if str(name).startswith("hf://") or (path / "config.json").is_file():
        raise InputError(f"{name}: is no .keras file; in Python, from_pretrained opens it")
    if path.is_dir():
        raise InputError(f"{name}: is a folder with no config.json; give the .keras file")
    if not path.exists():
        raise InputError(f"{name}: cannot read: No such file or directory")
    # Keras goes by the suffix, which a link or its target may lack.
    files = [file for file in (path.absolute(), path.resolve()) if storage.is_keras_file(file)]
    if not (files and path.is_file() and zipfile.is_zipfile(path)):
        raise InputError(f"{name}: not a .keras model, or a damaged one")
    return files[0]


def _built_in(name: str) -> Path:
    if name != f"{_BUILT_IN}translator":
        raise InputError(f"{name}: the only model that is built in is {_BUILT_IN}translator")
    # An installed package holds the folder, and a clone has it beside the package.
    root = _PACKAGE if (_PACKAGE / "saved_models").is_dir() else _PACKAGE.parent
    return root / "saved_models" / "translator.keras"


def check_model_path(path: storage.PathLike, *, overwrite: bool = True) -> None:
    """Refuse a path that a `.keras` file cannot be written to."""
    if not storage.is_keras_file(path):
        raise InputError(f"{path}: a model's file name must end in .keras")
    if not overwrite and Path(path).exists():
        raise InputError(f"{path}: the file exists already")
    storage.check_writable(path)


def check_export_path(path: storage.PathLike) -> None:
    """Refuse a folder that holds anything but an earlier export, since an export replaces it."""
    storage.check_writable(path, folder=True)
    if Path(path).is_dir():
        graph = Path(path) / "saved_model.pb"
        # Ours has a variable of this name, and someone else's model is not ours to replace.
        is_export = graph.is_file() and b"format_version" in graph.read_bytes()
        has_note = (Path(path) / NOTE_FILE).exists()
        for entry in Path(path).rglob("*"):
            name = entry.relative_to(path).as_posix()
            is_part = _PARTS.fullmatch(name) or (has_note and _TOKENIZER_PARTS.fullmatch(name))
            if not (is_export and is_part):
                raise InputError(
                    f"{path}: holds {name}, and is not an export of ours; choose a new folder"
                )


def check_folder_of(path: storage.PathLike, files: Collection[str]) -> None:
    """Refuse a folder that holds anything but these files, since they will replace it."""
    storage.check_writable(path, folder=True)
    if Path(path).is_dir():
        for entry in Path(path).iterdir():
            if entry.name not in files:
                raise InputError(
                    f"{path}: holds {entry.name}, which would be lost; choose a new folder"
                )
