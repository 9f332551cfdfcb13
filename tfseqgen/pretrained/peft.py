"""LoRA adapters alone, in PEFT's format, with any tokens that were learned beside them."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.transformer.modules import Table, TokenAdapter
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.codecs import Files
from tfseqgen.pretrained.families.family import require_setting
from tfseqgen.pretrained.families.mbart import M2M100, MBART
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.names import ADAPTER_SETTINGS_FILE, HUB_PREFIX
from tfseqgen.pretrained.tokenizer import MARIAN_FILES, SETTINGS_FILES
from tfseqgen.pretrained.tokenizer_growth import is_edited
from tfseqgen.pretrained.tokenizer_settings import read_settings
from tfseqgen.pretrained.trimming import is_trimmed
from tfseqgen.pretrained.weights import (
    assign,
    check_replaceable,
    open_safetensors,
    write_safetensors,
)

_GENERATOR_FILE = "generator_settings.json"  # Ours: PEFT warns of any key that it does not know.
_WEIGHTS_FILE = "adapter_model.safetensors"
_TOKENIZER_FILES = ("tokenizer.json", *SETTINGS_FILES, *MARIAN_FILES)
_FIXED = {
    "peft_type": "LORA",
    "use_dora": False,
    "use_rslora": False,
    "alpha_pattern": {},
    "rank_pattern": {},
    "alora_invocation_tokens": None,
    "arrow_config": None,
    "layer_replication": None,
    "use_qalora": False,
}
# Adapters that start in any other way, such as PiSSA and OLoRA, also change the frozen weights.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")


@dataclasses.dataclass(frozen=True)
class Adapters:
    """A folder of adapters, and the model that they belong to.

    Attributes:
        settings: the keywords of `from_pretrained` that the model had, if we wrote the folder.
        limits: its `max_source_length` and `max_length`, likewise.
    """

    folder: Path
    base: str
    settings: dict[str, Any]
    system_prompt: str | None = None
    limits: tuple[int, int] | None = None


def read_adapters(name: storage.PathLike) -> Adapters | None:
    """Describe a folder that holds adapters and no model. Return None for any other name."""
    if not (storage.is_path(name) and Path(name, ADAPTER_SETTINGS_FILE).is_file()):
        return None
    if Path(name, "config.json").is_file():
        return None
    files = CheckpointFiles(Path(name))
    with files.named_in_errors():
        settings, own = _read_settings(files), files.read_json(_GENERATOR_FILE) or {}
        storage.check_version(_GENERATOR_FILE, own.get("format_version", 1), 1)
        lora = {"lora_rank": settings.get("r"), "lora_alpha": settings.get("lora_alpha")}
        base, options = _base_of(Path(name), settings), lora | own.get("settings", {})
        return Adapters(Path(name), base, options, own.get("system_prompt"), own.get("limits"))


def _base_of(folder: Path, settings: Mapping[str, Any]) -> str:
    name = settings.get("base_model_name_or_path") or ""
    for place in (folder.absolute().parent / name, Path(name)) if name else ():
        if (place / "config.json").is_file():
            return str(place)
    if name.count("/") != 1 or name.startswith(("/", ".")):
        raise InputError(
            f"its base model {name!r} is no folder beside it or here, and no OWNER/NAME on the "
            f"hub: move it, or set base_model_name_or_path in {ADAPTER_SETTINGS_FILE}"
        )
    revision = settings.get("revision")
    return f"{HUB_PREFIX}{name}@{revision}" if revision else f"{HUB_PREFIX}{name}"


def save_adapters(
    model: Any, path: storage.PathLike, check: Callable[[Path], None] | None = None
) -> None:
    """Write a generator's adapters. `check` sees the folder before it takes its place."""
    backbone, tokenizer_files = _with_adapters(model.backbone), model.source_tokenizer.files
    if is_trimmed(model.source_tokenizer):
        raise InputError(
            "adapters cannot say that the vocabulary was trimmed: export the format transformers"
        )
    check_replaceable(
        path, [ADAPTER_SETTINGS_FILE, _GENERATOR_FILE, *_TOKENIZER_FILES], _WEIGHTS_FILE
    )
    modules = [backbone.family.module_name(adapter.key) for adapter in backbone.adapters]
    base = backbone.get_config()["origin"]  # Of a folder, its name alone.
    settings = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM" if backbone.architecture.encoder_depth else "CAUSAL_LM",
        "base_model_name_or_path": base.removeprefix(HUB_PREFIX).partition("@")[0],
        "revision": base.partition("@")[2] or None,
        "r": backbone.lora_rank,
        "lora_alpha": backbone.lora_alpha,
        "target_modules": sorted({name.rpartition(".")[2] for name in modules}),
        "fan_in_fan_out": backbone.family.stores_kernels,
    }
    weights = {name: np.ascontiguousarray(x.numpy().T) for name, x in _named_weights(backbone)}
    # Whole, as PEFT keeps a resized table: its trainable tokens would tie flan-T5's two.
    for name, table, adapter in _token_adapters(backbone):
        weights[name] = adapter.added_to(table.weight.numpy()).numpy()
    with storage.atomic_path(path) as draft:
        draft.mkdir()
        for name, data in tokenizer_files.items() if is_edited(tokenizer_files) else ():
            (draft / name).write_bytes(data)
        (draft / ADAPTER_SETTINGS_FILE).write_text(json.dumps(settings, indent=2), encoding="utf-8")
        (draft / _GENERATOR_FILE).write_text(json.dumps(_generator_settings(model)), "utf-8")
        write_safetensors(weights, draft / _WEIGHTS_FILE)
        if check:
            check(draft)


def _generator_settings(model: Any) -> dict[str, Any]:
    named = read_settings(model.source_tokenizer.files)
    has_languages = "src_lang" in named and model.backbone.family in (M2M100, MBART)
    return {
        "format_version": 1,
        "settings": {
            "chat": model.preprocessor.chat,
            "domains": model.domains,
            "dtype": model.backbone.architecture.kernel_dtype,
            "source_language": named.get("src_lang") if has_languages else None,
            "target_language": named.get("tgt_lang") if has_languages else None,
        },
        "system_prompt": model.system_prompt,
        "limits": [model.max_source_length, model.max_length],
    }


def edited_tokenizer(backbone: Backbone, path: storage.PathLike) -> Files | None:
    """Return the files of the tokenizer that the adapters learned with, if training edited it."""
    files = CheckpointFiles(Path(path))
    with files.named_in_errors():
        _check_settings(_with_adapters(backbone), files)
        found = {name: file.read_bytes() for name in _TOKENIZER_FILES if (file := files.find(name))}
        return found if is_edited(found) else None


def load_adapters(backbone: Backbone, path: storage.PathLike) -> None:
    """Load adapters. A module that the folder does not adapt is left as the checkpoint has it."""
    backbone = _with_adapters(backbone)
    files = CheckpointFiles(Path(path))
    with files.named_in_errors():
        _check_settings(backbone, files)
        stored = dict(open_safetensors(files.require(_WEIGHTS_FILE)))
        changes = [_pop_change(stored, *parts) for parts in _token_adapters(backbone)]
        variables = dict(_named_weights(backbone))
        if spare := sorted(stored.keys() - variables.keys()):
            raise InputError(f"this model has no place for {spare[0]}")
        before = {name: variable.numpy() for name, variable in variables.items()}
        try:
            for name, variable in variables.items():
                if name in stored:
                    assign(variable, stored[name](), name, is_transposed=True)
                elif name.endswith("lora_B.weight"):
                    variable.assign(np.zeros(variable.shape, np.float32))
        except InputError:
            for name, value in before.items():
                variables[name].assign(value)
            raise
        for adapter, change in zip(backbone.token_adapters, changes, strict=True):
            adapter.change.assign(change)


def _read_settings(files: CheckpointFiles) -> dict[str, Any]:
    files.require(ADAPTER_SETTINGS_FILE)
    settings = files.read_json(ADAPTER_SETTINGS_FILE)
    if not isinstance(settings, dict):
        raise InputError(f"{ADAPTER_SETTINGS_FILE} does not hold settings")
    for name, value in _FIXED.items():
        require_setting(name, settings.get(name), value)
    if (start := settings.get("init_lora_weights", True)) not in _PLAIN_STARTS:
        raise InputError(
            f"adapters with init_lora_weights = {start!r} belong to changed base weights: have "
            "PEFT merge them, or save them with path_initial_model_for_weight_conversion"
        )
    return settings


def _check_settings(backbone: GeneratorBackbone, files: CheckpointFiles) -> None:
    settings = _read_settings(files)
    rank, alpha = settings.get("r"), settings.get("lora_alpha")
    if (rank, alpha) != (backbone.lora_rank, backbone.lora_alpha):
        raise InputError(
            f"these adapters need lora_rank={rank} and lora_alpha={alpha}; "
            "as a model, they need no --lora"
        )


def _token_adapters(backbone: GeneratorBackbone) -> Iterator[tuple[str, Table, TokenAdapter]]:
    for table, adapter in zip(backbone.token_tables(), backbone.token_adapters, strict=False):
        yield f"base_model.model.{backbone.family.module_name(table.key)}.weight", table, adapter


def _pop_change(
    stored: dict[str, Any], name: str, table: Table, adapter: TokenAdapter
) -> np.ndarray:
    """Take a table out of `stored`, and return the adapter's `change` that gives it."""
    own = table.weight.numpy()
    values = stored.pop(name)() if name in stored else own
    others = (np.delete(x, adapter.rows, axis=0) for x in (values, own))
    if values.shape != own.shape or not np.array_equal(*others):
        raise InputError(f"{name} differs from this model's in more than its new tokens")
    return (values[adapter.rows] - own[adapter.rows]) / adapter.gain


def _named_weights(backbone: GeneratorBackbone) -> Iterator[tuple[str, keras.Variable]]:
    for adapter in backbone.adapters:
        module = f"base_model.model.{backbone.family.module_name(adapter.key)}"
        yield f"{module}.lora_A.weight", adapter.down
        yield f"{module}.lora_B.weight", adapter.up


def _with_adapters(backbone: Backbone) -> GeneratorBackbone:
    if not (isinstance(backbone, GeneratorBackbone) and backbone.adapters):
        raise InputError("this model has no adapters: make it by from_pretrained, with lora_rank")
    return backbone
