"""The folder: a GGUF file, and a Modelfile for Ollama."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen import storage
from tfseqgen.engine.paths import check_folder_of
from tfseqgen.errors import InputError
from tfseqgen.export import checking
from tfseqgen.export.gguf import llama_server, network
from tfseqgen.export.gguf.prompts import Prompts
from tfseqgen.export.gguf.vocabulary import Vocabulary
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.samplers.rules import Rules

MODEL_FILE = "model.gguf"
_SCHEMA_FILE = "schema.json"
_OLLAMA_FILE = "Modelfile"
_MARK = "# Written by tfseqgen"
_TYPES = {
    "float32": ("F32", "ALL_F32"),
    "float16": ("F16", "MOSTLY_F16"),
    "int8": ("Q8_0", "MOSTLY_Q8_0"),
}
_BLOCK = 32  # The weights that share a scale in Q8_0.
_CONTEXT_OF_CHECK = 4096
_RULE_NAMES = {
    "forced_first": "forced_bos_token_id",
    "forces_end": "forced_eos_token_id",
    "banned": "suppress_tokens or bad_words_ids",
    "banned_first": "begin_suppress_tokens",
}


def import_gguf() -> Any:
    try:
        import gguf
    except ImportError as error:
        raise InputError("this export needs the package gguf: pip install gguf") from error
    return gguf


def export_to_gguf(
    model: Any, path: storage.PathLike, *, quantization: str, schema: str | None, check: bool
) -> checking.Check | None:
    """Write a generator that began as a decoder-only checkpoint, with its adapters merged."""
    gguf, backbone = import_gguf(), model.backbone
    _check_expressible(model)
    family, vocabulary = network.family_name(backbone), Vocabulary.of(model.source_tokenizer)
    prompts = Prompts.of(model.preprocessor, vocabulary)
    modelfile = _modelfile(model, prompts)
    _check_replaceable(Path(path))
    with storage.atomic_path(path) as draft:
        draft.mkdir()
        (draft / _OLLAMA_FILE).write_bytes(modelfile)
        if schema is not None:
            (draft / _SCHEMA_FILE).write_text(_schema_file(model, schema), "utf-8")
        writer = gguf.GGUFWriter(draft / MODEL_FILE, family)
        tensor_type, file_type = _TYPES[quantization]
        writer.add_file_type(gguf.LlamaFileType[file_type])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        network.add_settings(writer, backbone.architecture)
        vocabulary.add_to(writer, adds_space=prompts.adds_space)
        _add_generation_settings(writer, model, prompts)
        for name, values in network.tensors(backbone, family):
            kind = gguf.GGMLQuantizationType[_type_of(name, values, tensor_type)]
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return _check(model, draft / MODEL_FILE, quantization) if check else None


def _check_expressible(model: Any) -> None:
    if not isinstance(model.backbone, GeneratorBackbone) or model.backbone.has_encoder:
        raise InputError("gguf is for a pretrained decoder-only model: use ctranslate2")
    if model.domains:
        raise InputError("gguf cannot tell a pretrained model its domain: use savedmodel")
    rules = dataclasses.replace(model.preprocessor.rules, repetition_penalty=1.0, other_ends=())
    for name, value in vars(rules).items():
        if value != getattr(Rules(), name):
            raise network.inexpressible(f"the generation setting {_RULE_NAMES.get(name, name)}")
    if len(model.preprocessor.rules.other_ends) > 2:
        raise network.inexpressible("more than three end tokens")


def _schema_file(model: Any, schema: str) -> str:
    """llama.cpp writes properties in the schema's order too, so give it the model's."""
    from tfseqgen.constraints.schemas import as_followed  # Its imports take a while.

    followed = as_followed(json.loads(schema), model.preprocessor.key_order or ())
    return json.dumps(followed, ensure_ascii=False, indent=1) + "\n"


def _check_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but an export of ours, as we wrote it."""
    modelfile = folder / _OLLAMA_FILE
    text = modelfile.read_bytes() if modelfile.is_file() else b""
    is_ours = text == _sealed(text.rpartition(_MARK.encode())[0])
    check_folder_of(folder, (MODEL_FILE, _OLLAMA_FILE, _SCHEMA_FILE) if is_ours else ())


def _type_of(name: str, values: np.ndarray, wanted: str) -> str:
    if values.ndim == 1 or name.startswith("position_embd"):
        return "F32"
    return "F16" if wanted == "Q8_0" and values.shape[1] % _BLOCK else wanted


def _add_generation_settings(writer: Any, model: Any, prompts: Prompts) -> None:
    id_map, rules = model.source_tokenizer.id_map, model.preprocessor.rules
    writer.add_bos_token_id(model.source_tokenizer.codec.ids.get(prompts.start, id_map.start))
    writer.add_add_bos_token(bool(prompts.start))
    writer.add_eos_token_id(id_map.end)
    writer.add_add_eos_token(False)
    writer.add_unk_token_id(id_map.unknown)
    writer.add_pad_token_id(id_map.padding)
    others = id_map.theirs(rules.other_ends).tolist()
    for add, row in zip((writer.add_eot_token_id, writer.add_eom_token_id), others, strict=False):
        add(row)
    writer.add_chat_template(prompts.source)
    writer.add_sampling_temp(0.0)
    writer.add_sampling_penalty_repeat(rules.repetition_penalty)
    writer.add_sampling_penalty_last_n(model.max_source_length + model.max_length)


def _modelfile(model: Any, prompts: Prompts) -> bytes:
    """Ollama would sample, and penalise repetition, unless it is told to answer as we do."""
    tokenizer, rules = model.source_tokenizer, model.preprocessor.rules
    ends = [tokenizer.id_map.end, *tokenizer.id_map.theirs(rules.other_ends)]
    context = min(
        model.max_source_length + model.max_length, model.backbone.architecture.max_positions
    )
    lines = [
        f"FROM ./{MODEL_FILE}",
        f'TEMPLATE """{prompts.for_ollama()}"""',
        "PARAMETER temperature 0",
        f"PARAMETER repeat_penalty {rules.repetition_penalty}",
        f"PARAMETER repeat_last_n {context}",
        f"PARAMETER num_ctx {context}",
        f"PARAMETER num_predict {model.max_length}",
        *(
            f"PARAMETER stop {json.dumps(tokenizer.vocabulary[RESERVED + x], ensure_ascii=False)}"
            for x in ends
        ),
    ]
    return _sealed("".join(f"{line}\n" for line in lines).encode())


def _sealed(text: bytes) -> bytes:
    return text + f"{_MARK}: {storage.digest([text])}\n".encode()


def _check(model: Any, file: Path, quantization: str) -> checking.Check:
    if not llama_server.is_installed():
        return checking.Check("llama-server")
    context = min(_CONTEXT_OF_CHECK, model.backbone.architecture.max_positions)
    try:
        with llama_server.llama_server(file, "--ctx-size", str(context), "--parallel", "1") as ask:
            answers = [_answer(ask, probe) for probe in checking.probes_of(model)]
    except (llama_server.ServerError, OSError) as error:
        raise checking.failure("llama.cpp", f"cannot run it ({error})") from error
    # Whatever the weights' type, it keeps keys and values in float16.
    return checking.compare(model, answers, "llama.cpp", quantization.replace("32", "16"))


def _answer(ask: Callable[..., Any], text: str) -> checking.Answer:
    prompt = ask("/apply-template", messages=[{"role": "user", "content": text}])["prompt"]
    ids = ask("/tokenize", content=prompt, add_special=True)["tokens"]
    # In ASCII, since it reports no probability for a token that is part of a character.
    search = {"temperature": 0, "n_predict": checking.NEW_TOKENS, "grammar": "root ::= [ -~]+"}
    written = ask("/completion", prompt=ids, n_probs=1, **search)["completion_probabilities"]
    return checking.Answer(ids, [x["id"] for x in written], [x["logprob"] for x in written])
