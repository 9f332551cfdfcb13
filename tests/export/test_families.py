"""Each newer family trains, saves, and leaves in every format that can hold it."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.pretrained.checkpoints import NEW_TOKENS, PAIRS, SOURCES
from tests.pretrained.newer_checkpoints import ANSWERS, DECODERS, FAMILIES, FOLDER, load
from tfseqgen.export import checking
from tfseqgen.export.ctranslate2 import specification
from tfseqgen.export.ctranslate2.network import network_of
from tfseqgen.export.ctranslate2.smoothing import smooth
from tfseqgen.models import ExportedGenerator
from tfseqgen.ops.graphs import eagerly

pytestmark = pytest.mark.filterwarnings("ignore:.*outputs reached max_length")


def with_random_adapters(model):
    generator = np.random.default_rng(0)
    for adapter in model.backbone.adapters:
        adapter.up.assign(generator.normal(0, 0.1, adapter.up.shape))
    return model


def log_probs(model):
    with eagerly():
        return model.log_prob(*PAIRS)


@pytest.mark.parametrize("name", FAMILIES)
def test_ctranslate2_writes_what_transformers_does(name, tmp_path):
    model = load(name, chat=False, max_length=NEW_TOKENS)
    assert model.export(tmp_path, format="ctranslate2").difference < 1e-4
    outputs = ExportedGenerator(tmp_path).generate(SOURCES, sentences=False)
    expected = ANSWERS[name]["greedy"]
    assert [x.replace("\ufffd", "") for x in outputs] == [x.replace("\ufffd", "") for x in expected]


@pytest.mark.parametrize("name", FAMILIES)
def test_it_comes_back_from_a_file_a_folder_and_its_adapters(name, tmp_path):
    shutil.copytree(FOLDER / name, tmp_path / name)
    settings = {"lora_rank": 2, **ANSWERS[name]["settings"]}
    model = with_random_adapters(tsg.models.from_pretrained(tmp_path / name, **settings))
    if name in DECODERS:
        model.system_prompt = "a cat"
    model.save(tmp_path / "model.keras")
    copies = [tsg.models.load(tmp_path / "model.keras")]
    for format in ("transformers", "adapters"):
        model.export(tmp_path / format, format=format)
        copies.append(tsg.models.from_pretrained(tmp_path / format))
    expected = log_probs(model)
    for copy in copies:
        np.testing.assert_allclose(log_probs(copy), expected, atol=1e-3)


@pytest.mark.parametrize("name", ["gemma3", "mbart50"])
def test_a_trimmed_model_in_bfloat16_learns_and_still_spells_any_text(name, tmp_path):
    pairs, odd = (SOURCES[:2], ["le chien", "un chat"]), "maison est"
    model = load(name, lora_rank=2, dtype="bfloat16", dropout=0.0)
    tokens, size = model.target_tokenizer.tokenize(pairs[1]), model.backbone.id_map.rows
    before = model.log_prob(*pairs)
    model.trim_vocabulary(*pairs, verbose=0)
    tokenizer = model.target_tokenizer
    assert model.backbone.id_map.rows < size and tokenizer.tokenize(pairs[1]) == tokens
    assert tokenizer.decode(tokenizer.encode([odd])) == [odd]
    trimmed = model.log_prob(*pairs)
    assert (before <= trimmed).all() and (trimmed < before + 0.2 * abs(before)).all()
    assert {x.weight.dtype for x in model.backbone.transformer.linears_of_blocks()} == {"bfloat16"}
    model.compile(learning_rate=0.01)
    model.fit(*pairs, epochs=10, verbose=0)
    assert (model.log_prob(*pairs) > trimmed).all()
    model.save(tmp_path / "model.keras")
    assert np.array_equal(log_probs(tsg.models.load(tmp_path / "model.keras")), log_probs(model))
    assert model.export(tmp_path / "small", format="ctranslate2").difference < 0.3
    with pytest.raises(tsg.InputError, match="was trimmed"):
        model.export(tmp_path / "adapters", format="adapters")


@pytest.mark.parametrize("name", ["bart", "gpt2", "t5"])
def test_trimming_leaves_each_kept_tokens_logit_as_it_was(name):
    model = checkpoints.load(name)
    model.adapt(tsg.text.Pairs(["a"], ["un chat"]), verbose=0)

    def logits():
        columns = model.encode_examples(tsg.text.Pairs(["a"], ["un chat"]))
        ids = [tf.constant(column.padded(np.arange(1))) for column in columns.values()]
        return dict(
            zip(
                model.target_tokenizer.vocabulary[4:],
                model.logits(*ids)[0, -1, 4:].numpy(),
                strict=True,
            )
        )

    before = logits()
    model.trim_vocabulary(["a"], ["un chat"], verbose=0)
    after = logits()
    assert len(after) < len(before) and after == pytest.approx(
        {x: before[x] for x in after}, abs=1e-5
    )


@pytest.mark.parametrize(("name", "rank"), [("qwen2", 2), ("gemma3", None)])
def test_smoothing_for_int8_changes_no_output(name, rank, tmp_path, monkeypatch):
    model = with_random_adapters(load(name, lora_rank=rank))
    plain, smoothed = network_of(model, 0), network_of(model, 0)
    smooth(smoothed, model)
    key = "decoder.1.attention.output_projection"
    assert not np.allclose(plain.weights[key], smoothed.weights[key], rtol=0.05)
    monkeypatch.setattr("tfseqgen.export.ctranslate2.export.network_of", lambda *_: smoothed)
    assert model.export(tmp_path, format="ctranslate2").difference < 1e-4


def test_a_conversion_that_would_run_out_of_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("tfseqgen.export.ctranslate2.export.memory_bytes", lambda: 1000)
    with pytest.raises(tsg.InputError, match="for CTranslate2 needs about"):
        load("llama3").export(tmp_path, format="ctranslate2")


def test_an_export_that_answers_otherwise_fails_and_leaves_the_earlier_one(tmp_path, monkeypatch):
    model = load("llama3")
    model.export(tmp_path / "out", format="ctranslate2")
    earlier = (tmp_path / "out" / "model.bin").read_bytes()
    monkeypatch.setitem(specification._ACTIVATIONS, "silu", "RELU")
    with pytest.raises(tsg.InputError, match=r"failed its check.*float32 explains 0\.01"):
        model.export(tmp_path / "out", format="ctranslate2")
    assert (tmp_path / "out" / "model.bin").read_bytes() == earlier
    assert model.export(tmp_path / "out", format="ctranslate2", check=False) is None
    with pytest.raises(tsg.InputError, match="reads 'Where is the station"):
        checking.compare(model, [checking.Answer([5], [5], [0.0])] * 3, "an engine", "int8")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"init_lora_weights": "pissa_niter_4"}, "pissa_niter_4"),
        ({"init_lora_weights": "olora"}, "olora"),
        ({"alora_invocation_tokens": [5, 6]}, "alora_invocation_tokens"),
        ({"base_model_name_or_path": "/somewhere/else"}, "base model '/somewhere/else'"),
    ],
)
def test_adapters_that_would_answer_otherwise_are_refused(settings, cause, tmp_path):
    folder = checkpoints.changed_copy("llama_adapters", tmp_path, "adapter_config.json", **settings)
    with pytest.raises(tsg.InputError, match=cause):
        tsg.models.from_pretrained(folder)


def test_a_folder_that_peft_wrote_is_a_model(tmp_path):
    base = {"base_model_name_or_path": str(checkpoints.FOLDER / "llama")}
    folder = checkpoints.changed_copy("llama_adapters", tmp_path, "adapter_config.json", **base)
    assert json.loads((folder / "adapter_config.json").read_text())["r"] == 2
    expected = checkpoints.ANSWERS["llama_adapters"]["log_probs"]
    np.testing.assert_allclose(
        log_probs(tsg.models.from_pretrained(folder, chat=False)), expected, atol=1e-4
    )
