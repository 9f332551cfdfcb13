import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.serving import serve
from tests.tiny import all_texts, tiny_model
from tfseqgen.samplers import Beam
from tfseqgen.tokenizers import copying


def test_an_unknown_word_is_numbered_by_its_first_place_in_its_own_source():
    tokenizer = tsg.text.WordTokenizer(["a", "b"])
    sources, targets = tf.constant(["a Oslo 7 Oslo", "7 B", ""]), tf.constant(["7 Rome", "7", "7"])
    ids = copying.encode_source(tokenizer, sources)
    assert ids.to_list() == [[4, 7, 8, 7], [6, 5], []]
    assert copying.encode_target(tokenizer, targets, sources).to_list() == [[8, 3], [6], [3]]
    decoded = tokenizer.decode_tensor(ids.to_tensor(), sources=sources)
    assert decoded.numpy().tolist() == [b"a Oslo 7 Oslo", b"7 B", b""]


def test_written_and_copied_outputs_sum_to_one_and_a_full_beam_ranks_them():
    model, source = tiny_model(copy=True, domains=["x", "y"]), "Oslo a Oslo"
    texts = all_texts(["a", "b", "Oslo", "unknown"], 3)
    scores = model.log_prob([source] * len(texts), texts, to="x")
    log_probs = dict(zip(texts, scores, strict=True))
    assert np.exp(scores).sum() == pytest.approx(1, abs=1e-5)
    assert model.log_prob([source], ["a"], to="y") != pytest.approx(log_probs["a"], abs=1e-4)

    beam = Beam(50, n_best=50, length_penalty=0)
    [found] = model.generate_scored([source], to="x", sampler=beam)
    assert sorted(text for text, _ in found) == sorted(all_texts(["a", "b", "Oslo"], 3))
    for text, log_prob in found:
        assert log_prob == pytest.approx(log_probs[text], abs=1e-5)


def test_both_ways_of_scoring_copies_have_one_value_and_one_gradient():
    model = tiny_model(copy=True, max_length=4)
    sources, targets = (
        tf.constant([[6, 4, 6, 2], [5, 2, 0, 0]]),
        tf.constant([[4, 6, 2], [7, 2, 0]]),
    )
    found = []
    for temperature in (1, 1 + 1e-7):
        with tf.GradientTape() as tape:
            log_probs = model.token_log_probs(sources, targets, temperature=temperature)
        found.append([log_probs, *tape.gradient(log_probs, model.trainable_weights)])
    for quick, plain in zip(*found, strict=True):
        np.testing.assert_allclose(*map(tf.convert_to_tensor, (quick, plain)), atol=1e-4)


def test_a_model_learns_its_domains_and_passes_new_names_through_a_file_and_an_export(tmp_path):
    sources = [f"greet n{number} now" for number in range(200)]
    pairs = {x: (sources, [f"{x} {text.split()[1]}" for text in sources]) for x in ("hi", "salut")}
    model = tsg.models.for_corpus(*pairs["hi"], copy=True, width=16)
    assert set(model.target_tokenizer.vocabulary[4:]) == {"greet", "now", "hi"}
    tokenizer = tsg.text.WordTokenizer(["greet", "now", *pairs])
    sizes = {"width": 32, "encoder_depth": 1, "decoder_depth": 1}
    model = tsg.models.Seq2Seq(tokenizer, domains=list(pairs), copy=True, **sizes)
    model.compile()
    model.fit(pairs, epochs=80, verbose=0)
    model.save(tmp_path / "model.keras")
    model, inputs = tsg.models.load(tmp_path / "model.keras"), ["greet Zoë now", "", "greet 42 now"]
    expected = {x: [f"{x} Zoë", "", f"{x} 42"] for x in pairs}
    assert {x: model.generate(inputs, to=x) for x in pairs} == expected
    assert model.generate(inputs) == expected["salut"]
    model.export(tmp_path / "export", to="hi")
    requests = [(tmp_path / "export", x, {"text": inputs}) for x in ("serving_default", "to_salut")]
    assert [answer["text"] for answer in serve(*requests)] == [*expected.values()]


def test_mistakes_are_named():
    with pytest.raises(tsg.InputError, match="one of x, y, not 'z'"):
        tiny_model(domains=["x", "y"]).generate(["a"], to="z")
    with pytest.raises(tsg.InputError, match="has no domains"):
        tiny_model().generate(["a"], to="x")
    with pytest.raises(tsg.InputError, match="two or more different names"):
        tiny_model(domains=["x", "x"])
    with pytest.raises(tsg.InputError, match="one tokenizer"):
        tsg.models.Seq2Seq(*map(tsg.text.WordTokenizer, (["a"], ["b"])), copy=True)
