"""The folder: a CTranslate2 model, its tokenizers, and a script that runs it on text."""

import importlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from tfseqgen import storage
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.engine.paths import check_folder_of
from tfseqgen.errors import InputError
from tfseqgen.export import checking
from tfseqgen.export.ctranslate2.network import network_of
from tfseqgen.export.ctranslate2.smoothing import smooth
from tfseqgen.export.ctranslate2.specification import specification
from tfseqgen.export.ctranslate2.tokenizer_files import describe, exported_vocabulary
from tfseqgen.export.options import CTRANSLATE2_FORMAT_VERSION, SCRIPT_MODULES
from tfseqgen.networks.recurrent.backbone import RecurrentBackbone
from tfseqgen.networks.transformer.backbone import TransformerBackbone
from tfseqgen.ops.memory import memory_bytes
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.names import EXPORT_SETTINGS_FILE
from tfseqgen.pretrained.tokenizer import MARIAN_FILES, SETTINGS_FILES
from tfseqgen.pretrained.tokenizer_settings import template_settings
from tfseqgen.tokenizers.json_tokenizer import JsonTokenizer

_SCRIPT = "run_model.py"
_BYTES_A_WEIGHT = 13  # At the peak: the model and two copies, in float32.
_MODULES = {f"{name}.py": module for name, module in SCRIPT_MODULES.items()}
_IMPORT = b"from tfseqgen.errors import InputError"
_FILES = (
    *("model.bin", "config.json", EXPORT_SETTINGS_FILE, _SCRIPT, *_MODULES),
    *(f"{side}vocabulary.json" for side in ("", "shared_", "source_", "target_")),
    *(f"{side}tokenizer.json" for side in ("", "source_", "target_")),
    *MARIAN_FILES,
    *SETTINGS_FILES,
)


class _Runner(NamedTuple):
    """What `run_model.py` must know of a model, beside its weights and its tokenizers."""

    special_ids: list[int]  # The rows of the start, end and unknown tokens.
    settings: dict[str, Any]


def export_to_ctranslate2(
    model: Any,
    path: storage.PathLike,
    *,
    domain: int,
    quantization: str,
    sentences: bool,
    check: bool,
) -> checking.Check | None:
    is_pretrained = isinstance(model.backbone, GeneratorBackbone)
    check_expressible(model)
    _require_memory_to_convert(model)
    is_export = Path(path, EXPORT_SETTINGS_FILE).exists()
    check_folder_of(path, (*_FILES, "__pycache__") if is_export else ())

    files = {_SCRIPT: Path(__file__).with_name(_SCRIPT).read_bytes()}
    for name, module in _MODULES.items():
        source = Path(str(importlib.import_module(module).__file__)).read_bytes()
        files[name] = source.replace(_IMPORT, b"InputError = ValueError")
    settings = {
        "format_version": CTRANSLATE2_FORMAT_VERSION,
        "has_encoder": False,
        "sentences": sentences,
        "system_prompt": model.system_prompt,
        "max_source_length": model.max_source_length,
        "max_total_length": model.preprocessor.max_total_length,
    }
    sides = {"source": model.source_tokenizer, "target": model.target_tokenizer}
    for side, tokenizer in sides.items():
        name = "tokenizer.json" if model.shares_vocabulary else f"{side}_tokenizer.json"
        settings[side], its_files = describe(tokenizer, name)
        files |= its_files
    source_tokens, target_tokens = map(exported_vocabulary, sides.values())
    runner = _checkpoint_runner(model, target_tokens) if is_pretrained else _own_runner(model)
    settings |= runner.settings

    network = network_of(model, domain)
    if _rounds_large_units(model, quantization):
        smooth(network, model)
    spec = specification(network)
    start, end, unknown = (target_tokens[row] for row in runner.special_ids)
    spec.config.bos_token, spec.config.eos_token, spec.config.unk_token = start, end, unknown
    if model.backbone.has_encoder:
        settings["has_encoder"] = True
        spec.config.decoder_start_token = start
        spec.register_source_vocabulary(source_tokens)
        spec.register_target_vocabulary(target_tokens)
    else:
        spec.register_vocabulary(target_tokens)
    spec.validate()
    spec.optimize(quantization)

    files[EXPORT_SETTINGS_FILE] = json.dumps(settings, indent=1).encode()
    with storage.atomic_path(path) as draft:
        draft.mkdir()
        spec.save(str(draft))
        del spec, network  # The check loads the weights again.
        for name, data in files.items():
            (draft / name).write_bytes(data)
        return _check(model, draft, domain, quantization) if check else None


def _check(model: Any, folder: Path, domain: int, quantization: str) -> checking.Check:
    from tfseqgen.export.ctranslate2.runner import Runner  # It imports CTranslate2.

    runner = Runner(folder)
    inputs = list(map(runner.read, checking.probes_of(model)))
    rows = {token: row for row, token in enumerate(exported_vocabulary(model.target_tokenizer))}
    unknown = rows.get("<unk>", UNKNOWN_ID)

    def answers_of(outputs: list[list[str]]) -> list[checking.Answer]:
        scored = zip(inputs, outputs, runner.score(inputs, outputs), strict=True)
        return [
            checking.Answer([rows.get(x, unknown) for x in read], [rows[x] for x in out], scores)
            for read, out, scores in scored
        ]

    if _rounds_large_units(model, quantization):
        passages = [
            [x for x in runner.target.split(text) if rows.get(x, unknown) != unknown]
            for text in checking.PASSAGES
        ]
        room = runner.room_after(inputs, model.max_length)
        checking.check_rounding(model, answers_of([x[:room] for x in passages]), "CTranslate2")
    answers = answers_of(runner.write(inputs, checking.NEW_TOKENS))
    return checking.compare(model, answers, "CTranslate2", quantization, domain)


def _rounds_large_units(model: Any, quantization: str) -> bool:
    """Decoder-only checkpoints have a few units that dwarf the others, which int8 may not hold."""
    is_pretrained = isinstance(model.backbone, GeneratorBackbone)
    return quantization == "int8" and is_pretrained and not model.backbone.has_encoder


def check_expressible(model: Any) -> None:
    """Raise `InputError` if CTranslate2 cannot run the network."""
    if isinstance(model.backbone, GeneratorBackbone):
        if model.domains:
            raise InputError(
                "ctranslate2 cannot tell a pretrained model its domain: use savedmodel"
            )
        return
    if isinstance(model.backbone, RecurrentBackbone):
        raise InputError("CTranslate2 runs no LSTM: train with --architecture transformer")
    if type(model.backbone) is not TransformerBackbone:
        raise InputError(
            f"CTranslate2 cannot run a {type(model.backbone).__name__}: "
            "train with --architecture transformer, or export a SavedModel"
        )
    if isinstance(model.target_tokenizer, JsonTokenizer):
        raise InputError("CTranslate2 cannot run a new model for JSON: train with --tokens subword")
    if model.head.copies:
        raise InputError(
            "CTranslate2 has no copy head: train with --tokens pass-through in place of --copy, "
            "which also lets names and numbers through"
        )


def _own_runner(model: Any) -> _Runner:
    settings = {
        "is_conditional": model.is_conditional,
        "is_pretrained": False,
        "prefix": [],
        "forces_end": False,
        "max_length": model.max_length,
        "min_length": 0,
        "options": {},
    }
    return _Runner([START_ID, END_ID, UNKNOWN_ID], settings)


def _require_memory_to_convert(model: Any) -> None:
    count, available = model.count_params(), memory_bytes()
    if available is not None and (needed := count * _BYTES_A_WEIGHT) > available:
        raise InputError(
            f"converting {count:,} weights for CTranslate2 needs about {needed / 2**30:.0f} GiB, "
            f"and this machine has {available / 2**30:.0f}: convert the model on a larger machine, "
            "or run it as GGUF in a llama.cpp server"
        )


def _checkpoint_runner(model: Any, vocabulary: list[str]) -> _Runner:
    """Follow the checkpoint's generation settings, as far as CTranslate2 has them."""
    inputs, id_map = model.preprocessor, model.backbone.id_map
    rules = inputs.rules

    def tokens(ids: Any) -> list[str]:
        return [vocabulary[row] for row in id_map.theirs([*ids])]

    has_start = not inputs.is_decoder_only
    settings = {
        "is_conditional": True,
        "is_pretrained": True,
        "chat": inputs.chat,
        "template": template_settings(model.source_tokenizer.files)
        if inputs.has_chat_template
        else None,
        "before": tokens(model.source_tokenizer.before),
        "after": tokens(model.source_tokenizer.after),
        "start": vocabulary[id_map.start],
        "prefix": tokens({rules.forced_first} - {PADDING_ID}) if has_start else [],
        "forces_end": rules.forces_end,
        "max_length": model.max_length - 1 if rules.forces_end else model.max_length,
        "min_length": max(rules.min_new_tokens, rules.min_length - 1 if has_start else 0),
        "options": {
            "end_token": tokens([END_ID, *rules.other_ends]),
            "no_repeat_ngram_size": rules.no_repeat_ngram_size,
            "repetition_penalty": rules.repetition_penalty,
            "suppress_sequences": [[token] for token in tokens(rules.banned)],
        },
    }
    return _Runner([id_map.start, id_map.end, id_map.unknown], settings)
