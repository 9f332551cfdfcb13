"""A folder that Transformers loads."""

import json
from typing import Any

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.export.model_card import CARD_FILE, check_card_is_unedited, model_card
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.pretrained.tokenizer import TEMPLATE_FILE
from tfseqgen.pretrained.weights import (
    WEIGHTS_FILE,
    check_replaceable,
    merged_weights,
    write_safetensors,
)


def export_to_transformers(model: Any, path: storage.PathLike) -> None:
    """Write a generator that began as a checkpoint, with its adapters merged."""
    backbone = model.backbone
    if not isinstance(backbone, CheckpointBackbone):
        raise InputError("only a model that began as a pretrained one can go to transformers")
    if model.domains:
        raise InputError("transformers cannot tell a pretrained model its domain: use savedmodel")
    config = {
        **backbone.checkpoint_config,
        "architectures": [backbone.family.model_class],
        "tie_word_embeddings": backbone.architecture.is_tied,
        "dtype": "float32",
        "torch_dtype": "float32",  # Its name before Transformers 5.
    }
    files = {
        **model.source_tokenizer.files_under(model.system_prompt),
        "config.json": json.dumps(config, indent=2).encode(),
        "generation_config.json": json.dumps(model.preprocessor.generation, indent=2).encode(),
        CARD_FILE: model_card(model),
    }
    check_replaceable(path, [*files, TEMPLATE_FILE], WEIGHTS_FILE)
    check_card_is_unedited(path)
    weights = merged_weights(backbone.transformer, backbone.family, backbone.mode().adapters)
    with storage.atomic_path(path) as draft:
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)
        write_safetensors(weights, draft / WEIGHTS_FILE)
