"""A folder that Transformers loads: a whole model, or adapters for PEFT."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.export import checking
from tfseqgen.export.model_card import CARD_FILE, check_card_is_unedited, model_card
from tfseqgen.pretrained import peft
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone
from tfseqgen.pretrained.names import HUB_PREFIX
from tfseqgen.pretrained.tokenizer import TEMPLATE_FILE
from tfseqgen.pretrained.weights import (
    WEIGHTS_FILE,
    check_replaceable,
    merged_weights,
    write_safetensors,
)


def export_to_transformers(
    model: Any, path: storage.PathLike, *, check: bool
) -> checking.Check | None:
    """Write a generator that began as a checkpoint, with its adapters merged."""
    backbone = model.backbone
    _check_expressible(model, "transformers")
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
        return _check(model, draft, None) if check else None


def export_adapters(model: Any, path: storage.PathLike, *, check: bool) -> checking.Check | None:
    """Write a generator's LoRA adapters alone."""
    _check_expressible(model, "adapters")
    checks: list[checking.Check | None] = [None]
    base = model.backbone.origin

    def check_draft(draft: Path) -> None:
        if not (base.startswith(HUB_PREFIX) or Path(base, "config.json").is_file()):
            checks.append(checking.Check("PEFT", obstacle=f"the folder {base} is not here"))
        elif model.backbone.token_adapters:
            checks.append(checking.Check("PEFT", obstacle="PEFT must be told of its new tokens"))
        else:
            checks.append(_check(model, draft, base.removeprefix(HUB_PREFIX)))

    peft.save_adapters(model, path, check_draft if check else None)
    return checks[-1]


def _check_expressible(model: Any, format: str) -> None:
    if not isinstance(model.backbone, CheckpointBackbone):
        raise InputError(f"only a model that began as a pretrained one can go to {format}")
    if model.domains:
        raise InputError(f"{format} cannot tell a pretrained model its domain: use savedmodel")
    if model.system_prompt and not model.preprocessor.has_chat_template:
        raise InputError(
            f"{format} cannot give a system prompt to a model with no chat template: "
            "use savedmodel or ctranslate2"
        )


def _check(model: Any, folder: Path, base: str | None) -> checking.Check:
    engine = "PEFT" if base else "Transformers"
    if not all(map(importlib.util.find_spec, ("torch", "transformers", engine.lower()))):
        return checking.Check(engine)
    prompts: list[Any] = checking.probes_of(model)
    if base:  # The folder has no say in how a text is read.
        id_map = model.source_tokenizer.id_map
        prompts = [id_map.theirs(checking.input_ids(model, x)).tolist() for x in prompts]
    elif model.preprocessor.chat:
        prompts = [[{"role": "user", "content": text}] for text in prompts]
    return checking.compare(
        model, answers_of_transformers(folder, base, prompts), engine, "float32"
    )


def answers_of_transformers(folder: Path, base: str | None, prompts: list) -> list[checking.Answer]:
    """Run `transformers_answers.py` in a process of its own, where PyTorch meets no TensorFlow."""
    job = {"folder": str(folder), "base": base, "prompts": prompts}
    # With -P, so that this file does not hide the package of the same name.
    command = [sys.executable, "-P", str(Path(__file__).with_name("transformers_answers.py"))]
    given = json.dumps(job | {"new_tokens": checking.NEW_TOKENS})
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise checking.failure("Transformers", f"cannot run it ({reason})")
    return [checking.Answer(*answer) for answer in json.loads(done.stdout.splitlines()[-1])]
