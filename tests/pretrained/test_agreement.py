"""Every family answers as Transformers did."""

import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
import tokenizers

import tfseqgen as tsg
from tests.pretrained.checkpoints import (
    ANSWERS,
    ENCODERS,
    FOLDER,
    GENERATORS,
    NEW_TOKENS,
    PAIRS,
    SOURCES,
    changed_copy,
    load,
    shared,
)
from tfseqgen.generation.condition import Condition


@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_has_its_ids_log_probabilities_and_greedy_texts(name):
    model, expected = shared(name, chat=False), ANSWERS[name]
    assert model.source_tokenizer.checkpoint_ids(SOURCES) == expected["ids"]
    np.testing.assert_allclose(model.log_prob(*PAIRS), expected["log_probs"], atol=1e-4)
    assert model.generate(SOURCES, max_length=NEW_TOKENS) == expected["greedy"]


@pytest.mark.parametrize("name", ["t5", "bart", "gpt2", "llama"])
def test_steps_equal_the_full_pass_and_shared_prompts_equal_separate_ones(name):
    model = shared(name)
    model.backbone.check()
    columns = model.encode_examples(tsg.text.Pairs(*PAIRS))
    sources, targets = (tf.constant(each.padded(np.arange(4))) for each in columns.values())
    condition = Condition.of(sources[:2]).repeated(2)
    apart = Condition.of(tf.repeat(sources[:2], 2, axis=0))
    log_probs = model.token_log_probs(condition, targets, temperature=0.7)
    expected = model.token_log_probs(apart, targets, temperature=0.7)
    np.testing.assert_allclose(log_probs, expected, atol=1e-4)
    from_logits = tf.nn.log_softmax(model.logits(apart, targets) / 0.7)
    chosen = tf.where(targets > 0, tf.gather(from_logits, targets, batch_dims=2), 0)
    np.testing.assert_allclose(log_probs, chosen, atol=1e-4)


def test_a_conversation_is_scored_on_the_assistants_turns_and_answered_by_its_template():
    model, messages, expected = shared("llama"), ANSWERS["conversation"], ANSWERS["chat"]
    assert model.log_prob([messages, messages[:2]])[0] == pytest.approx(expected["log_prob"], 1e-5)
    assert model.generate([messages[:3]], max_length=NEW_TOKENS) == [expected["greedy"]]
    chatbot = load("llama", chat=True)
    turns = tsg.text.Conversations([messages]).turns()
    each = chatbot.log_prob(turns)
    assert each.sum() == pytest.approx(expected["log_prob"], 1e-5)
    assert chatbot.log_prob(["the dog"], ["le chien"]) == pytest.approx(each[0], 1e-5)


def test_adapters_that_peft_wrote_give_its_answers():
    model = load("llama", lora_rank=2, chat=False)
    np.testing.assert_allclose(model.log_prob(*PAIRS), ANSWERS["llama"]["log_probs"], atol=1e-4)
    model.load_adapters(FOLDER / "llama_adapters")
    expected = ANSWERS["llama_adapters"]["log_probs"]
    np.testing.assert_allclose(model.log_prob(*PAIRS), expected, atol=1e-4)


@pytest.mark.parametrize("name", ENCODERS)
def test_an_encoder_has_its_ids_states_and_classes(name):
    encoder, expected = tsg.models.TextEncoder.from_pretrained(FOLDER / name), ANSWERS[name]
    assert encoder.tokenizer.checkpoint_ids(SOURCES) == expected["ids"]
    np.testing.assert_allclose(encoder.embed(SOURCES), expected["means"], atol=1e-5)
    if "probabilities" in expected:
        classifier = tsg.models.TextClassifier.from_pretrained(FOLDER / name)
        assert classifier.classes == ("bad", "good", "so-so")
        np.testing.assert_allclose(
            classifier.predict(SOURCES), expected["probabilities"], atol=1e-5
        )

    scorer = tsg.models.Discriminator.from_pretrained(FOLDER / name)
    columns = scorer._encode_replies(*PAIRS)
    prompts, replies = (tf.constant(columns[x].padded(np.arange(4))) for x in ("source", "target"))
    ends = scorer.backbone(replies, prompts).numpy()[np.arange(4), columns["target"].lengths - 1]
    np.testing.assert_allclose(ends, expected["pair_ends"], atol=1e-5)


def test_a_reply_has_the_token_type_that_the_tokenizer_gives_it(tmp_path):
    template = json.loads((FOLDER / "bert/tokenizer.json").read_text())["post_processor"]
    for piece in template["pair"]:
        next(iter(piece.values()))["type_id"] = 0
    folder = changed_copy("bert", tmp_path, "tokenizer.json", post_processor=template)
    for name, second_type in ((FOLDER / "bert", 1), (folder, 0)):
        model = tsg.models.Discriminator.from_pretrained(name)
        before = model.score(*PAIRS)
        table = model.backbone.transformer.token_types.weight
        table.assign(table.numpy() * [[1], [-1]])
        assert np.array_equal(model.score(*PAIRS), before) == (second_type == 0)


def test_the_modules_of_sentence_transformers_apply_in_order(tmp_path):
    folder = shutil.copytree(FOLDER / "bert", tmp_path / "bert")
    kinds = {"": "Transformer", "1": "Pooling", "2": "Dense", "3": "Normalize"}
    files = {
        "modules.json": [{"path": x, "type": f"models.{kind}"} for x, kind in kinds.items()],
        "sentence_bert_config.json": {"max_seq_length": 60},
        "1/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
        "2/config.json": {"out_features": 3, "activation_function": "torch.nn.Tanh"},
    }
    for name, contents in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(contents))
    dense = np.random.default_rng(0).normal(size=(3, 9)).astype(np.float32)
    weights = {"linear.weight": dense[:, :8].copy(), "linear.bias": dense[:, 8].copy()}
    safetensors.numpy.save_file(weights, folder / "2/model.safetensors")

    tsg.models.TextEncoder.from_pretrained(folder).save(tmp_path / "encoder.keras")
    encoder = tsg.models.load(tmp_path / "encoder.keras")
    expected = np.tanh(ANSWERS["bert"]["firsts"] @ dense[:, :8].T + dense[:, 8])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(encoder.embed(SOURCES), expected, atol=1e-5)
    with pytest.warns(tsg.InputWarning, match="cut to 58"):
        long, cut = encoder.token_states(["a " * 70, "a " * 58])
    np.testing.assert_allclose(long, cut, atol=1e-5)


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_the_older_files_of_a_vocabulary_give_the_same_ids(name, tmp_path):
    folder = shutil.copytree(FOLDER / name, tmp_path / name)
    tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
    (folder / "tokenizer.json").unlink()
    tokenizer = tsg.models.TextEncoder.from_pretrained(folder).tokenizer
    assert tokenizer.checkpoint_ids(SOURCES) == ANSWERS[name]["ids"]
