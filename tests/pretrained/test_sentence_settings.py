"""An encoder follows the settings in a folder that sentence-transformers wrote."""

import functools
import json

import numpy as np
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, changed_copy
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.pooling import Pooling

TEXTS = ["the dog runs", "a cat"]
PROMPTS = {"prompts": {"query": "the cat ", "document": ""}, "default_prompt_name": "query"}
close = functools.partial(np.testing.assert_allclose, atol=1e-5)


@functools.cache
def plain():
    return tsg.models.TextEncoder.from_pretrained(FOLDER / "roberta")


def encoder(tmp_path, *, limit=10**30, reading=None, model=None, pooling=None):
    folder = changed_copy("roberta", tmp_path, "tokenizer_config.json", model_max_length=limit)
    (folder / "1_Pooling").mkdir()
    files = {
        "modules.json": [
            {"path": "", "type": "modules.Transformer"},
            {"path": "1_Pooling", "type": "modules.Pooling"},
        ],
        "1_Pooling/config.json": {"pooling_mode": "mean", **(pooling or {})},
        "sentence_bert_config.json": reading or {},
        "config_sentence_transformers.json": model or {},
    }
    for name, settings in files.items():
        (folder / name).write_text(json.dumps(settings))
    return tsg.models.TextEncoder.from_pretrained(folder)


@pytest.mark.parametrize(("reading", "tokens"), [({}, 5), ({"max_seq_length": 7}, 7)])
def test_the_tokenizers_limit_holds_unless_the_settings_have_one(reading, tokens, tmp_path):
    with pytest.warns(tsg.InputWarning, match="cut"):
        (states,) = encoder(tmp_path, limit=5, reading=reading).token_states(["the dog " * 9])
    assert len(states) == tokens


def test_the_default_prompt_is_embedded_but_has_no_token_states(tmp_path):
    encoder(tmp_path, model=PROMPTS).save(tmp_path / "encoder.keras")
    again = tsg.models.load(tmp_path / "encoder.keras")
    states, embeddings = zip(*again.states_and_embeddings(TEXTS), strict=True)
    close(embeddings, plain().embed([f"the cat {text}" for text in TEXTS]))
    close(states[0], plain().token_states(TEXTS)[0])


def test_a_prompt_can_be_left_out_of_the_mean_and_the_vector_cut(tmp_path):
    ours = encoder(
        tmp_path, model={**PROMPTS, "truncate_dim": 3}, pooling={"include_prompt": False}
    )
    prompt, *states = plain().token_states([f"the cat {text}" for text in ["", *TEXTS]])
    close(ours.embed(TEXTS), [x[len(prompt) - 1 :, :3].mean(axis=0) for x in states])


def test_an_unknown_default_prompt_is_refused(tmp_path):
    with pytest.raises(tsg.InputError, match="default_prompt_name, 'title'"):
        encoder(tmp_path, model={**PROMPTS, "default_prompt_name": "title"})


def test_do_lower_case_lowercases(tmp_path):
    upper = [text.upper() for text in TEXTS]
    assert plain().tokenizer.encode(upper) != plain().tokenizer.encode(TEXTS)
    close(encoder(tmp_path, reading={"do_lower_case": True}).embed(upper), plain().embed(TEXTS))


def test_a_config_from_before_these_settings_opens():
    config = plain().backbone.get_config()
    old = ("mode", "projection_width", "projection_activation", "normalizes", "max_length")
    config["pooling"] = {name: config["pooling"][name] for name in old}
    assert EncoderBackbone.from_config(config).pooling == Pooling()
