"""A Transformer's weights, from a checkpoint's files and back."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import safetensors
import safetensors.numpy
import tensorflow as tf

from tfseqgen.engine.paths import check_folder_of
from tfseqgen.errors import InputError
from tfseqgen.networks.transformer.modules import Adapter, Linear, TokenAdapter
from tfseqgen.networks.transformer.network import Transformer
from tfseqgen.ops.torch_file import read_state_dict
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.families.family import Family
from tfseqgen.storage import PathLike

# Each weight is read when its function is called, so only one is in memory beside the model.
Stored = dict[str, Callable[[], np.ndarray]]

WEIGHTS_FILE = "model.safetensors"
_TORCH_FILE = "pytorch_model.bin"
_MOST_TORCH_BYTES = 2**35
_OUTPUT_BIAS = "final_logits_bias"
# Of the tied names of the embeddings, a checkpoint may store any one.
_TIED_NAMES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", "lm_head.weight")
_OUR_MARK = {"written_by": "tfseqgen"}


class _Slot(NamedTuple):
    name: str  # In a checkpoint.
    variable: keras.Variable
    is_transposed: bool
    module_key: str


def open_weights(files: CheckpointFiles, folder: str = "") -> Stored:
    """Open a checkpoint's weights: safetensors or else PyTorch's, in one file or in shards."""
    for file, read in ((WEIGHTS_FILE, open_safetensors), (_TORCH_FILE, _open_torch)):
        if path := files.find(folder + file):
            return read(path)
        if index := files.read_json(f"{folder}{file}.index.json"):
            stored: Stored = {}
            for shard in sorted(set(index.get("weight_map", {}).values())):
                stored |= read(files.require(folder + shard))
            return stored
    raise InputError(f"it has no {folder}{WEIGHTS_FILE} or {_TORCH_FILE}")


def open_safetensors(path: Path) -> Stored:
    def read(name: str) -> np.ndarray:
        # Opened anew, or the pages of every weight read so far would stay in memory.
        with safetensors.safe_open(path, "numpy") as file:
            return file.get_tensor(name)

    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
    except safetensors.SafetensorError as error:
        raise InputError(f"{path.name} is damaged: {error}") from error
    return {name: functools.partial(read, name) for name in names}


def has_own_head(stored: Stored, family: Family) -> bool:
    """Return whether the output layer differs from the embeddings, whatever the settings say."""
    by_name = _by_short_name(stored, family)
    head, table = (
        by_name.get(family.short_name(f"{family.names.get(key)}.weight"))
        for key in ("head", "embedding")
    )
    return head is not None and table is not None and not np.array_equal(head(), table())


def load_weights(transformer: Transformer, stored: Stored, family: Family) -> None:
    by_name = _by_short_name(stored, family)
    slots = {family.short_name(slot.name): slot for slot in _slots(transformer, family)}
    if _OUTPUT_BIAS not in by_name:  # A model saved without its head has none, which means zeros.
        slots.pop(_OUTPUT_BIAS, None)
    if missing := [slot.name for name, slot in slots.items() if name not in by_name]:
        raise InputError(f"it lacks the weight {_first_of(missing)}")
    if spare := [name for name in by_name if name not in slots and not family.is_unused(name)]:
        raise InputError(f"it has a weight that its architecture does not use: {_first_of(spare)}")
    for name, slot in slots.items():
        assign(slot.variable, by_name[name](), slot.name, is_transposed=slot.is_transposed)


def assign(variable: keras.Variable, value: np.ndarray, name: str, *, is_transposed: bool) -> None:
    expected = tuple(variable.shape)[:: -1 if is_transposed else 1]
    if value.shape != expected:
        raise InputError(f"{name} has the shape {value.shape}, and its settings imply {expected}")
    if value.dtype.kind in "iub":
        raise InputError(f"{name} is of type {value.dtype}: quantised weights are not implemented")
    tensor = tf.cast(tf.convert_to_tensor(value), variable.dtype)
    variable.assign(tf.transpose(tensor) if is_transposed else tensor)


def merged_weights(
    transformer: Transformer, family: Family, adapters: Mapping[str, Adapter | TokenAdapter]
) -> dict[str, np.ndarray]:
    """Return the weights by their names in a checkpoint, with the adapters added in."""
    weights = {}
    for slot in _slots(transformer, family):
        value = slot.variable.numpy().astype(np.float32, copy=False)
        if slot.module_key in adapters and value.ndim == 2:
            value = value + adapters[slot.module_key].weight_update().numpy()
        weights[slot.name] = np.ascontiguousarray(value.T if slot.is_transposed else value)
    return weights


def write_safetensors(weights: dict[str, np.ndarray], path: Path) -> None:
    """Write weights, with a mark by which `check_replaceable` knows the file for ours."""
    path.touch()
    usual_mode = path.stat().st_mode  # The library writes a file that only its owner can read.
    try:
        safetensors.numpy.save_file(weights, path, metadata={"format": "pt", **_OUR_MARK})
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from error
    path.chmod(usual_mode)


def check_replaceable(folder: PathLike, files: Collection[str], weights_file: str) -> None:
    """Refuse a folder that is to be replaced by these files, unless it is empty or we wrote it."""
    check_folder_of(folder, [*files, weights_file])
    if not (Path(folder).is_dir() and any(Path(folder).iterdir())):
        return
    with (
        contextlib.suppress(OSError, safetensors.SafetensorError),
        safetensors.safe_open(Path(folder, weights_file), "numpy") as file,
    ):
        if _OUR_MARK.items() <= (file.metadata() or {}).items():
            return
    raise InputError(f"{folder}: holds a checkpoint that would be lost; choose a new folder")


def _by_short_name(stored: Stored, family: Family) -> Stored:
    by_name = {family.short_name(name): read for name, read in stored.items()}
    table = family.short_name(f"{family.names['embedding']}.weight")
    for name in _TIED_NAMES:
        if name in by_name:
            by_name.setdefault(table, by_name[name])
    return by_name


def _slots(transformer: Transformer, family: Family) -> Iterator[_Slot]:
    for module in transformer.modules():
        # sentence-transformers keeps its dense layer in a file of its own.
        name = "linear" if module.key == "projection" else family.module_name(module.key)
        is_transposed = isinstance(module, Linear) and not family.stores_kernels
        weight_name = name if name == _OUTPUT_BIAS else f"{name}.weight"
        yield _Slot(weight_name, module.weight, is_transposed, module.key)
        if module.bias is not None:
            yield _Slot(f"{name}.bias", module.bias, False, module.key)


def _open_torch(path: Path) -> Stored:
    arrays = read_state_dict(path, max_bytes=_MOST_TORCH_BYTES)
    return {name: functools.partial(np.asarray, array) for name, array in arrays.items()}


def _first_of(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]}, and {len(names) - 1} more"
