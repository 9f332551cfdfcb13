"""Reads a PyTorch state dict without PyTorch, and without running anything that the file names."""

import collections
import os
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes  # noqa: F401  (it gives NumPy bfloat16)
import numpy as np

from tfseqgen.errors import InputError

MAX_BYTES = 2**30
_STORAGE_TYPES = {
    "Float": "<f4",
    "Double": "<f8",
    "Half": "<f2",
    "Long": "<i8",
    "Int": "<i4",
    "BFloat16": "bfloat16",
    "Byte": "u1",
    "Bool": "?",
}
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


class _Storage(NamedTuple):
    key: str
    dtype: str


class _View(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """An unpickler that knows only the names that describe tensors, and gives plain data."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *fields: _View(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name.removesuffix("Storage") in _STORAGE_TYPES:
            return _STORAGE_TYPES[name.removesuffix("Storage")]
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")

    def persistent_load(self, reference: tuple) -> _Storage:
        _, dtype, key, *_ = reference
        if dtype not in _STORAGE_TYPES.values():
            raise pickle.UnpicklingError("a storage has no known type")
        return self.storages.setdefault(key, _Storage(key, dtype))


def read_state_dict(
    path: str | os.PathLike[str], max_bytes: int | None = None
) -> dict[str, np.ndarray]:
    """Read a state dict in either format of `torch.save`: the zip archive, or a run of pickles."""
    try:
        with Path(path).open("rb") as stream:
            read = _read_archive if stream.read(2) == b"PK" else _read_legacy
            stream.seek(0)
            views, data = read(stream, max_bytes or MAX_BYTES)
        return {name: _array(view, data[view.storage.key]) for name, view in views.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path}: not a plain PyTorch state dict: {error}") from error


def _read_archive(stream: IO[bytes], max_bytes: int) -> tuple[dict[str, _View], dict[str, bytes]]:
    with zipfile.ZipFile(stream) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > max_bytes:
            raise ValueError(f"it unpacks to more than {max_bytes >> 20} MB")
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as description:
            unpickler = _Unpickler(description)
            views = unpickler.load()
        return views, {key: archive.read(f"{root}/data/{key}") for key in unpickler.storages}


def _read_legacy(stream: IO[bytes], max_bytes: int) -> tuple[dict[str, _View], dict[str, bytes]]:
    if _Unpickler(stream).load() != _LEGACY_MAGIC:
        raise ValueError("it does not begin as PyTorch's files do")
    for _ in ("protocol", "system"):
        _Unpickler(stream).load()
    unpickler = _Unpickler(stream)
    views, data = unpickler.load(), {}
    for key in _Unpickler(stream).load():
        count = int.from_bytes(stream.read(8), "little")
        data[key] = stream.read(
            min(count * np.dtype(unpickler.storages[key].dtype).itemsize, max_bytes)
        )
    return views, data


def _array(view: _View, data: bytes) -> np.ndarray:
    dtype = np.dtype(view.storage.dtype)
    strides = [stride * dtype.itemsize for stride in view.strides]
    # This constructor checks that the view lies inside the data.
    return np.ndarray(view.shape, dtype, data, view.offset * dtype.itemsize, strides)
