"""The newer families answer as Transformers did."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.pretrained.checkpoints import NEW_TOKENS, SOURCES, TARGETS
from tests.pretrained.newer_checkpoints import ANSWERS, DECODERS, FAMILIES, FOLDER, load, shared
from tfseqgen.generation.condition import Condition
from tfseqgen.objectives.rollout import Rollout, Sampling
from tfseqgen.ops.graphs import eagerly
from tfseqgen.pretrained.families import family_of

CONVERSATION = checkpoints.ANSWERS["conversation"]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_its_ids_log_probabilities_and_greedy_texts(name):
    model, expected = shared(name, chat=False), ANSWERS[name]
    assert model.source_tokenizer.checkpoint_ids(SOURCES) == expected["ids"]
    pairs = SOURCES, TARGETS
    if name in DECODERS:  # Transformers has scored the two as one text.
        pairs = [text.strip() for text in SOURCES], [f" {text}" for text in TARGETS]
    with eagerly():
        np.testing.assert_allclose(model.log_prob(*pairs), expected["log_probs"], atol=1e-3)
    outputs = model.generate(SOURCES, max_length=NEW_TOKENS, sentences=False)
    if name == "byt5":  # Transformers drops the bytes that are no UTF-8, and we mark them.
        outputs = [text.replace("\ufffd", "") for text in outputs]
    assert outputs == expected["greedy"]


@pytest.mark.parametrize("name", DECODERS)
def test_a_reply_ends_as_the_template_ends_it(name):
    model, expected = shared(name), ANSWERS[name]["chat"]
    prompt = tsg.text.Conversations([CONVERSATION]).turns().sources[1]
    (row,), _ = model.preprocessor.source_rows([prompt])
    assert model.backbone.id_map.theirs(row).tolist() == expected["ids"]
    with eagerly():
        last = np.subtract(*model.log_prob([CONVERSATION, CONVERSATION[:2]]))
        assert last == pytest.approx(expected["log_prob"], abs=1e-3)
        assert model.log_prob([prompt], [CONVERSATION[3]["content"]]) == pytest.approx(last, 1e-5)
        assert model.generate([prompt], max_length=NEW_TOKENS) == [expected["greedy"]]


def test_a_window_slides_over_a_prompt_that_samples_share():
    model = shared("gemma3")
    columns = model.encode_examples(tsg.text.Pairs(SOURCES, TARGETS))
    sources, targets = (tf.constant(each.padded(np.arange(4))) for each in columns.values())
    together = model.token_log_probs(Condition.of(sources[1:3]).repeated(2), targets)
    apart = model.token_log_probs(Condition.of(tf.repeat(sources[1:3], 2, axis=0)), targets)
    np.testing.assert_allclose(together, apart, atol=1e-4)


def drawn(model, count):
    (row,), _ = model.preprocessor.source_rows(["the dog"])
    sampling = Sampling(num_samples=count, temperature=5.0, max_length=8)
    key, condition = tf.constant(0, tf.int64), Condition.of(tf.constant([row]))
    ids = sampling.draw(model, condition, key)
    parts = {"ids": ids, "rewards": ids, "sampling": sampling, "step_key": key, "reference": None}
    rollout = Rollout(condition=condition.repeated(count), policy=model, **parts)
    return model.backbone.id_map.theirs(ids), rollout.log_probs.numpy()


def test_a_trainers_samples_open_with_the_language_which_costs_nothing():
    model = shared("nllb", chat=False)
    ids, log_probs = drawn(model, 8)
    assert set(ids[:, 0]) == {model.source_tokenizer.codec.ids["fra_Latn"]}
    assert not log_probs[:, 0].any() and (log_probs[:, 1] < 0).all()


def test_a_trainers_samples_stop_at_any_end_token():
    model = shared("llama3")
    ids, log_probs = drawn(model, 400)
    rows, places = np.nonzero(ids[:, :-1] == model.source_tokenizer.codec.ids["<|end_of_text|>"])
    assert len(rows) and (ids[rows, places + 1] == model.backbone.id_map.end).all()
    assert (log_probs[rows, places] < 0).all() and not log_probs[rows, places + 1].any()


def test_a_text_that_spells_its_own_start_or_end_has_each_once():
    for model in shared("tinyllama", chat=False), checkpoints.shared("llama", chat=False):
        rows, _ = model.preprocessor.source_rows(["<s> the dog", " the dog"])
        assert rows[0] == rows[1]
        with eagerly():
            ended, plain = model.log_prob(["the dog"] * 2, [" runs</s>", " runs"])
        assert ended == pytest.approx(plain)
    with eagerly():
        marked, plain = checkpoints.shared("bart").log_prob(*[["<s>a cat</s>", "a cat"]] * 2)
    assert marked == pytest.approx(plain)


def test_a_separator_brings_no_space_with_it():
    model = load("tinyllama", chat=False)
    model.adapt(tsg.text.Pairs(["the dog"], ["le chien"]), verbose=0)
    columns = model.encode_examples(tsg.text.Pairs(["the dog"], ["le chien"]))
    ids = np.concatenate([column.padded(np.arange(1))[0] for column in columns.values()])
    (whole,) = shared("tinyllama").source_tokenizer.checkpoint_ids(["the dog\nle chien</s>"])
    assert model.backbone.id_map.theirs(ids).tolist() == whole


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("m2m100", {}, "100 languages: give `source_language`"),
        ("nllb", {"source_language": "deu_Latn"}, "give `target_language`"),
        ("nllb", {"source_language": "en", "target_language": "fr"}, "'en'.* include eng_Latn"),
        ("qwen3", {"target_language": "fr"}, "has no language tokens"),
        ("qwen3", {"dtype": "bfloat16"}, "needs LoRA"),
    ],
)
def test_mistakes_are_named(name, settings, cause):
    with pytest.raises(tsg.InputError, match=cause):
        tsg.models.from_pretrained(FOLDER / name, **settings)


def test_a_token_with_no_row_is_text_and_a_table_may_have_the_decoders_name(tmp_path):
    model = shared("gemma3", chat=False)
    (ids,) = model.source_tokenizer.checkpoint_ids(["<image_soft_token>"])
    assert len(ids) > 5 and max(ids) < model.backbone.id_map.rows
    folder = shutil.copytree(checkpoints.FOLDER / "bart", tmp_path / "bart")
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    weights["model.decoder.embed_tokens.weight"] = weights.pop("model.shared.weight")
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    with eagerly():
        log_probs = tsg.models.from_pretrained(folder).log_prob(SOURCES, TARGETS)
    np.testing.assert_allclose(log_probs, checkpoints.ANSWERS["bart"]["log_probs"], atol=1e-4)


def test_the_older_spelling_of_a_config_means_the_same():
    def config_of(name, *dropped):
        config = json.loads((FOLDER / name / "config.json").read_text())
        return config, {key: value for key, value in config.items() if key not in dropped}

    new, old = config_of("llama3", "rope_parameters")
    scaling = dict(new["rope_parameters"])
    old |= {"rope_theta": scaling.pop("rope_theta"), "rope_scaling": scaling}
    assert family_of(old).architecture(old) == family_of(new).architecture(new)
    new, old = config_of("gemma3", "rope_parameters", "layer_types")
    old |= {"rope_theta": 900.0, "rope_local_base_freq": 30.0, "sliding_window_pattern": 6}
    old["rope_scaling"] = {"rope_type": "linear", "factor": 2.0}
    assert family_of(old).architecture(old) == family_of(new).architecture(new)
