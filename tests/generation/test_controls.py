import itertools

import numpy as np
import pytest
import regex
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.serving import serve
from tests.tiny import SOURCES, TARGETS, all_texts, tiny_model
from tfseqgen.models import LanguageModel
from tfseqgen.samplers import Beam, Greedy, Random
from tfseqgen.samplers.phrases import BannedWords


def test_a_wide_beam_finds_the_likeliest_outputs_that_the_controls_allow():
    model = tiny_model(words=[*"abc"], max_length=4)
    controls = {"prefix": "c", "min_length": 1, "no_repeat_ngram_size": 2, "banned_words": ["A b"]}
    beam = Beam(40, length_penalty=0, n_best=40)
    found, blank = model.generate_scored(["a", ""], sampler=beam, **controls)

    def is_allowed(words):
        pairs = list(itertools.pairwise(words))
        is_distinct = len(set(pairs)) == len(pairs)
        return len(words) > 1 and words[0] == "c" and is_distinct and ("a", "b") not in pairs

    allowed = [text for text in all_texts("abc", 4) if is_allowed(text.split())]
    expected = dict(zip(allowed, model.log_prob(["a"] * len(allowed), allowed), strict=True))
    assert dict(found) == pytest.approx(expected, abs=1e-5)
    assert [output.text for output in blank] == [""]


def test_the_repetition_penalty_is_on_the_logits_and_leaves_the_reported_log_prob_alone():
    model, ids = tiny_model(words=[*"abcdef"], max_length=8), []
    model.output_bias.assign([0, 0, -9, 0, 2, 1, 0, -1, -1, -2])
    source = tf.constant([[4, 2]])
    while len(ids) < 8:
        logits = model.logits(source, tf.constant([[*ids, 2]]), allow_unknown=False)[0, -1].numpy()
        logits[ids] = np.where(logits[ids] < 0, logits[ids] * 5, logits[ids] / 5)
        ids.append(int(logits.argmax()))
    [[found]] = model.generate_scored(["a"], repetition_penalty=5)
    assert [found.text] == model.target_tokenizer.decode([ids]) != model.generate(["a"])
    assert found.log_prob == pytest.approx(model.log_prob(["a"], [found.text])[0], abs=1e-4)


def test_an_output_ends_when_nothing_else_is_allowed():
    outputs = tiny_model(max_length=6).generate(["a"], min_length=5, no_repeat_ngram_size=1)
    assert sorted(outputs[0].split()) == ["a", "b"]


def test_a_stop_string_cuts_the_output_but_not_a_prompt_or_the_prefix(translator):
    stops = {"stop": ["ort.", "'ét"], "sampler": Beam(2)}
    assert translator.generate(SOURCES[:3], **stops) == ["Un chien court.", "Un chat d", "C'est l"]
    model = tiny_model(LanguageModel, max_length=8)
    outputs = model.generate(["b a"] * 30, prefix="b", stop="b", sampler=Random(seed=0))
    assert all(regex.fullmatch("b a b( a)*", text) for text in outputs) and len(set(outputs)) > 1


@pytest.mark.parametrize(
    ("written", "banned"),
    [
        ([], {" cat", " Cat", "cat"}),
        ([" c"], {" cat", " Cat", "at", "at."}),
        ([" s", "c"], {" cat", " Cat"}),
        ([" s", "-"], {" cat", " Cat", "cat"}),
        ([" c", "a"], {" cat", " Cat", "t"}),
        (["北"], {" cat", " Cat", "京"}),
    ],
)
def test_a_banned_word_cannot_be_spelled_in_other_pieces_and_longer_words_stay(written, banned):
    pieces = [" cat", " Cat", " cats", "cat", " c", " s", "c", "a", "t", "at", "at.", "ats", "-"]
    tokenizer = tsg.text.SubwordTokenizer([*pieces, "北", "京"], [-1] * 15)
    words = BannedWords(["CAT", "北京"], tokenizer)
    ids = tf.constant([[tokenizer.vocabulary.index(piece) for piece in written]], tf.int32)
    found = [*words.always, *words.cells(ids)[:, 1].numpy()]
    assert {tokenizer.vocabulary[token] for token in found} == banned


def test_an_export_keeps_the_controls(translator, tmp_path):
    controls = {"prefix": "Le", "banned_words": "chien", "stop": ".", "min_length": 2}
    controls |= {"repetition_penalty": 1.5, "no_repeat_ngram_size": 2}
    expected = translator.generate(SOURCES, **controls)
    assert all(x.startswith("Le ") and "chien" not in x and "." not in x for x in expected)
    translator.export(tmp_path, **controls)
    assert serve((tmp_path, "serving_default", {"text": SOURCES}))[0]["text"] == expected


@pytest.mark.parametrize("name", ["bart", "gpt2"])
def test_a_pretrained_model_takes_the_controls_and_streams(name):
    model = checkpoints.shared(name)
    settings = {"max_length": 12, "prefix": "the", "repetition_penalty": 1.3}
    settings["sampler"] = Random(seed=1)
    (plain,) = model.generate(checkpoints.SOURCES[:1], **settings)
    assert plain.strip().startswith("the")
    stop = plain[-3:-1]
    pieces = list(model.stream(checkpoints.SOURCES[0], stop=stop, **settings))
    assert "".join(pieces) == plain[: plain.index(stop, plain.index("the") + 3)]


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"min_length": 4}, "need 4 tokens"),
        ({"prefix": "a zebra"}, "cannot write 'zebra'"),
        ({"prefix": ["a"]}, "one text"),
        ({"stop": ""}, "empty"),
        ({"banned_words": [" "]}, "blank"),
        ({"repetition_penalty": 0}, "above 0"),
    ],
)
def test_bad_controls_are_refused(controls, message):
    with pytest.raises(tsg.InputError, match=message):
        tiny_model().generate(["a"], **controls)


def test_a_stream_comes_in_pieces_that_join_to_the_output(translator):
    for source, target in zip([*SOURCES, ""], [*TARGETS, ""], strict=True):
        assert "".join(translator.stream(source)) == target
    assert list(translator.stream(SOURCES[3])) == ["Où", " est", " le", " café", " ?"]
    with pytest.raises(tsg.InputError, match="beam"):
        translator.stream("a", sampler=Beam())


def test_a_sweep_of_temperatures_has_one_graph_and_the_coldest_is_greedy():
    model, inputs = tiny_model(), ["a", "b", "a b"] * 9
    outputs = [
        model.generate(inputs, sampler=Random(temperature=value, top_p=top_p, seed=0))
        for value, top_p in [(1e-40, 1), (1, 1e-60), (1, 0.9), (1e300, 1)]
    ]
    (function,) = model._generate_functions._cache.values()
    assert function.graph.experimental_get_tracing_count() == 1
    assert outputs[0] == outputs[1] == model.generate(inputs, sampler=Greedy()) != outputs[2]
    assert set(" ".join(outputs[3]).split()) == {"a", "b"}


def test_an_export_from_a_seeded_process_draws_afresh_each_time_it_is_loaded(tmp_path):
    tiny_model(LanguageModel).export(tmp_path)
    request = (tmp_path, "serving_default", {"text": [""] * 50})
    assert serve(request)[0]["text"] != serve(request)[0]["text"]
