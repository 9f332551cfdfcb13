"""GGUF files, read back by the package `gguf`, and run by llama.cpp where that is installed."""

import json
import shutil

import gguf
import numpy as np
import pytest

import tfseqgen as tsg
from tests.export.test_families import with_random_adapters
from tests.pretrained import checkpoints
from tests.pretrained.newer_checkpoints import FOLDER, load, shared
from tfseqgen.export.gguf import llama_server, network

needs_llama_cpp = pytest.mark.skipif(not llama_server.is_installed(), reason="needs llama-server")


def changed(folder, to, file, **settings):
    copy = shutil.copytree(folder, to / folder.name)
    (copy / file).write_text(json.dumps(json.loads((copy / file).read_text()) | settings))
    return copy


def exportable(name, tmp_path):
    """Return a model with adapters, without the settings that GGUF refuses."""
    folder = FOLDER / name
    if name == "qwen2":
        folder = changed(folder, tmp_path, "config.json", use_sliding_window=False)
    if name == "gpt2":
        folder = changed(
            checkpoints.FOLDER / name, tmp_path, "generation_config.json", no_repeat_ngram_size=0
        )
    return with_random_adapters(tsg.models.from_pretrained(folder, lora_rank=2))


@needs_llama_cpp
@pytest.mark.parametrize("name", ["qwen2", "qwen3", "llama3", "tinyllama", "gemma3", "gpt2"])
def test_llama_cpp_reads_the_same_tokens_and_gives_the_same_probabilities(name, tmp_path):
    model = exportable(name, tmp_path)
    if name == "gpt2":
        model.adapt(tsg.text.Pairs(["the dog"], ["le chien"]), verbose=0)  # It gains a separator.
    model.system_prompt = 'a "cat"'
    assert model.export(tmp_path / "out", format="gguf").difference < 0.03


@needs_llama_cpp
def test_llama_cpp_finds_a_mistake_in_the_order_of_the_rows(tmp_path, monkeypatch):
    assert shared("llama3").export(tmp_path, format="gguf", quantization="int8").difference < 0.1
    monkeypatch.setattr(network, "_with_pairs_adjacent", lambda values, _: values)
    with pytest.raises(tsg.InputError, match=r"failed its check.*llama\.cpp gives"):
        shared("llama3").export(tmp_path, format="gguf")


def test_the_file_holds_the_merged_weights_the_tokenizer_and_the_template(tmp_path):
    model = with_random_adapters(load("qwen3", lora_rank=2))
    model.system_prompt = 'Say """{{ .Prompt }}"""\nFROM x'
    model.export(tmp_path, format="gguf", quantization="int8", check=False)
    reader = gguf.GGUFReader(tmp_path / "model.gguf")
    fields = {name: field.contents() for name, field in reader.fields.items()}
    assert (fields["general.architecture"], fields["tokenizer.ggml.pre"]) == ("qwen3", "qwen2")
    assert fields["tokenizer.ggml.tokens"][fields["tokenizer.ggml.eos_token_id"]] == "<|im_end|>"
    assert json.dumps(model.system_prompt) in fields["tokenizer.chat_template"]
    tensor = next(x for x in reader.tensors if x.name == "blk.1.ffn_down.weight")
    adapter = model.backbone.adapters[-1]
    merged = model.backbone.transformer.linears_of_blocks()[-1].weight + adapter.weight_update()
    assert tensor.tensor_type == gguf.GGMLQuantizationType.Q8_0
    values = gguf.dequantize(tensor.data, tensor.tensor_type)
    np.testing.assert_allclose(values, merged.numpy().T, atol=0.01)

    lines = (tmp_path / "Modelfile").read_text().splitlines()
    assert [x for x in lines if x.startswith("FROM")] == ["FROM ./model.gguf"]
    later_system = '{{ else if eq .Role "system" }}{{ "<|im_end|>\\n<|im_start|>system\\n" }}'
    assert later_system in lines[1]
    assert lines[1].count('"""') == 2 and 'PARAMETER stop "<|im_end|>"' in lines


def test_it_replaces_only_its_own_unedited_export(tmp_path):
    for _ in range(2):
        shared("qwen3").export(tmp_path, format="gguf", check=False)
    with (tmp_path / "Modelfile").open("a") as file:
        file.write("PARAMETER temperature 0.7\n")
    with pytest.raises(tsg.InputError, match="would be lost"):
        shared("qwen3").export(tmp_path, format="gguf", check=False)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: shared("qwen2"), "sliding windows"),
        (lambda: shared("mt5"), "decoder-only"),
        (lambda: checkpoints.shared("gpt2"), "no_repeat_ngram_size"),
        (lambda: load("qwen3", domains=["a", "b"]), "its domain"),
    ],
)
def test_what_it_cannot_express_is_refused(make, cause, tmp_path):
    with pytest.raises(tsg.InputError, match=cause):
        make().export(tmp_path / "out", format="gguf")
    assert not list(tmp_path.iterdir())
