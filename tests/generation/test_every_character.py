"""A model writes back whatever it was taught, in every export too."""

import runpy

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import GENERATORS, SOURCES, TARGETS, load
from tfseqgen.export.checkpoint_text import CheckpointText

TEXTS = [
    '{"size": 0, "op": "<"}',
    "À demain, señor…",
    "Dear customer,\n\nYour order has shipped.",
    "def f(x):\n    if x:\n\t\treturn x  # ½\r\n",
    " Привет, 世界 👍🏽 ﬁn\u202f!",
    "a <s>b</s> <pad> <unk> <|endoftext|> do n't .",
]
NUMBERS = ["one", "two", "three", "four", "five", "six"]
SMALL = {"width": 32, "depth": 1, "dropout": 0.0}


def written_back(model, texts):
    """Return what the model would write if it learned these targets perfectly."""
    sources = NUMBERS[:1] * len(texts)
    ids = model.preprocessor.encode_targets(texts, sources).padded(np.arange(len(texts)))
    return [x.decode() for x in model.decode_outputs(ids, tf.constant(sources)).numpy()]


def exported_outputs(model, folder, inputs):
    model.export(folder, format="ctranslate2", quantization="float32")
    return runpy.run_path(str(folder / "run_model.py"))["Model"](folder).generate(inputs)


@pytest.mark.parametrize("tokens", ["word", "subword", "character", "pass-through"])
def test_a_new_model_and_a_trained_one_write_every_character(tokens):
    new = tsg.models.for_corpus(NUMBERS, TEXTS, tokens=tokens, **SMALL)
    assert written_back(new, TEXTS) == TEXTS
    old = tsg.models.for_corpus(NUMBERS, NUMBERS, tokens=tokens, **SMALL)
    assert written_back(tsg.models.grow_vocabulary(old, NUMBERS, TEXTS), TEXTS) == TEXTS


@pytest.mark.parametrize("copy", [False, True])
def test_a_rare_word_is_spelled_in_a_target(copy):
    targets = ["a b c d e f."] * 20 + ["a (naïve) b."]
    model = tsg.models.for_corpus(["x"] * 21, targets, copy=copy, **SMALL)
    assert "naïve" not in model.target_tokenizer.vocabulary
    assert written_back(model, targets) == targets
    lossy = tsg.models.for_corpus(["x"] * 21, targets, lossless=False, **SMALL)
    assert "naïve" not in written_back(lossy, targets)[-1]


@pytest.mark.parametrize("tokens", ["word", "pass-through"])
def test_a_new_model_writes_its_line_breaks_in_its_exports(tokens, tmp_path):
    sources, targets = ["one\ntwo", "one two", "three"], TEXTS[2:5]
    model = tsg.models.for_corpus(sources, targets, tokens=tokens, **SMALL)
    model.compile()
    model.fit(sources, targets, epochs=150, verbose=0)
    inputs = [*sources, "three\n"]
    assert model.generate(inputs) == [*targets, targets[-1]]
    assert exported_outputs(model, tmp_path / "ct2", inputs) == [*targets, targets[-1]]
    if tokens == "word":
        assert model.generate(sources[:1], stop="\n") == ["Dear customer,"]
        model.export(tmp_path / "saved")
        serve = tf.saved_model.load(str(tmp_path / "saved")).signatures["serving_default"]
        assert [x.decode() for x in serve(text=tf.constant(sources))["text"].numpy()] == targets


@pytest.mark.parametrize("name", GENERATORS)
def test_a_checkpoint_gains_every_character_and_keeps_its_ids(name, tmp_path):
    model = load(name)
    ids = model.target_tokenizer.encode(["the dog runs"])
    examples = tsg.text.Pairs([f"{x} " for x in NUMBERS], TEXTS)
    model.adapt(examples, verbose=0)
    assert written_back(model, TEXTS) == TEXTS
    assert model.target_tokenizer.encode(["the dog runs"]) == ids
    backbone, preprocessor = model.backbone, model.preprocessor
    model.corpus = None  # So that it looks at the texts again.
    model.adapt(examples, verbose=0)
    assert model.backbone is backbone and model.preprocessor is preprocessor
    model.export(tmp_path / "hf", format="transformers")
    assert written_back(tsg.models.from_pretrained(tmp_path / "hf"), TEXTS) == TEXTS


def test_lora_learns_new_tokens_and_every_file_has_them(tmp_path):
    sources, targets = SOURCES[:2], ["{ñ}\n<", "<extra_id_0>1"]
    model = load("t5", lora_rank=4, dropout=0.0)
    model.compile(run_eagerly=True)
    model.fit(sources, targets, epochs=3, verbose=0)
    assert np.all(model.backbone.token_adapters[0].change.numpy() != 0)
    assert written_back(model, targets) == targets
    with pytest.warns(UserWarning, match="max_length"):
        assert exported_outputs(model, tmp_path / "ct2", sources) == model.generate(sources)
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "hf", format="transformers")
    model.save_adapters(tmp_path / "adapters")
    adapted = load("t5", lora_rank=4)
    adapted.load_adapters(tmp_path / "adapters")
    exported = tsg.models.from_pretrained(tmp_path / "hf")
    for other in (tsg.models.load(tmp_path / "model.keras"), exported, adapted):
        np.testing.assert_allclose(
            other.log_prob(sources, targets), model.log_prob(sources, targets), atol=1e-3
        )
    load("t5", lora_rank=4).save_adapters(tmp_path / "adapters")
    with pytest.raises(tsg.InputError, match="another tokenizer"):
        model.load_adapters(tmp_path / "adapters")


def test_a_character_that_cannot_be_added_is_refused():
    with pytest.raises(tsg.InputError, match="cannot be made to write '▁b'"):
        load("marian").adapt(tsg.text.Pairs(["a"], ["a▁b"]))


def test_a_prefix_that_cannot_be_written_is_refused():
    model = load("t5")
    with pytest.raises(tsg.InputError, match=r"cannot write '\{'"):
        model.generate(["a"], prefix="a {")
    model.adapt(tsg.text.Pairs(["a"], ["{}"]), verbose=0)
    assert model.generate(["a"], prefix="{", max_length=3)[0].startswith("{")
    with pytest.raises(tsg.InputError, match=r"cannot write '\\n'"):
        tsg.models.for_corpus(["a"], ["a"], **SMALL).generate(["a"], prefix="a\na")


def test_a_decoder_only_model_remembers_a_separator(tmp_path):
    model, plain = load("gpt2"), load("gpt2")
    plain.adapt(tsg.text.Pairs(SOURCES, [f" {x}" for x in TARGETS]), verbose=0)
    model.adapt(tsg.text.Pairs(SOURCES, TARGETS), verbose=0)
    assert plain.continues_texts and not model.continues_texts
    expected = plain.generate(["the dog\n"], max_length=6)
    assert expected != plain.generate(["the dog"], max_length=6)
    model.export(tmp_path / "hf", format="transformers")
    assert not tsg.models.from_pretrained(tmp_path / "hf").continues_texts
    assert model.generate(["the dog"], max_length=6) == expected
    read = CheckpointText.if_exact(model.preprocessor).read({"text": tf.constant(["the dog"])})
    assert read.ids.to_list() == plain.source_tokenizer.encode(["the dog\n"])  # As a SavedModel.
    with pytest.warns(UserWarning, match="max_length"):
        assert exported_outputs(model, tmp_path / "ct2", ["the dog"])[0].startswith(expected[0])
