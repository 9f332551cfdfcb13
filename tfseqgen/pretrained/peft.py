"""LoRA adapters alone, in PEFT's format."""

import json
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.networks.backbone import Backbone
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.families.family import require_setting
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.names import HUB_PREFIX
from tfseqgen.pretrained.weights import (
    assign,
    check_replaceable,
    open_safetensors,
    write_safetensors,
)

_SETTINGS_FILE = "adapter_config.json"
_WEIGHTS_FILE = "adapter_model.safetensors"
_FIXED = {
    "peft_type": "LORA",
    "use_dora": False,
    "use_rslora": False,
    "alpha_pattern": {},
    "rank_pattern": {},
}


def save_adapters(backbone: Backbone, path: storage.PathLike) -> None:
    backbone = _with_adapters(backbone)
    check_replaceable(path, [_SETTINGS_FILE], _WEIGHTS_FILE)
    modules = [backbone.family.module_name(adapter.key) for adapter in backbone.adapters]
    base = backbone.get_config()["origin"]  # Of a folder, its name alone.
    settings = {
        "peft_type": "LORA",
        "task_type": "SEQ_2_SEQ_LM" if backbone.architecture.encoder_depth else "CAUSAL_LM",
        "base_model_name_or_path": base.removeprefix(HUB_PREFIX).partition("@")[0],
        "r": backbone.lora_rank,
        "lora_alpha": backbone.lora_alpha,
        "target_modules": sorted({name.rpartition(".")[2] for name in modules}),
        "fan_in_fan_out": backbone.family.stores_kernels,
    }
    weights = {name: np.ascontiguousarray(x.numpy().T) for name, x in _named_weights(backbone)}
    with storage.atomic_path(path) as draft:
        draft.mkdir()
        (draft / _SETTINGS_FILE).write_text(json.dumps(settings, indent=2), encoding="utf-8")
        write_safetensors(weights, draft / _WEIGHTS_FILE)


def load_adapters(backbone: Backbone, path: storage.PathLike) -> None:
    """Load adapters. A module that the folder does not adapt is left as the checkpoint has it."""
    backbone = _with_adapters(backbone)
    files = CheckpointFiles(Path(path))
    with files.named_in_errors():
        files.require(_SETTINGS_FILE)
        settings = files.read_json(_SETTINGS_FILE)
        for name, value in _FIXED.items():
            require_setting(name, settings.get(name), value)
        rank, alpha = settings.get("r"), settings.get("lora_alpha")
        if (rank, alpha) != (backbone.lora_rank, backbone.lora_alpha):
            raise InputError(f"these adapters need lora_rank={rank} and lora_alpha={alpha}")
        stored = open_safetensors(files.require(_WEIGHTS_FILE))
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


def _named_weights(backbone: GeneratorBackbone) -> Iterator[tuple[str, keras.Variable]]:
    for adapter in backbone.adapters:
        module = f"base_model.model.{backbone.family.module_name(adapter.key)}"
        yield f"{module}.lora_A.weight", adapter.down
        yield f"{module}.lora_B.weight", adapter.up


def _with_adapters(backbone: Backbone) -> GeneratorBackbone:
    if not (isinstance(backbone, GeneratorBackbone) and backbone.adapters):
        raise InputError("this model has no adapters: make it by from_pretrained, with lora_rank")
    return backbone
