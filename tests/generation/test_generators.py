import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import SOURCES, TARGETS, all_texts, tiny_model
from tfseqgen.models import LanguageModel, Seq2Seq
from tfseqgen.samplers import Beam, Greedy, Random

ARCHITECTURES = ["transformer", "recurrent"]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_all_outputs_sum_to_one_and_a_full_beam_ranks_them(architecture):
    model = tiny_model(architecture=architecture)
    texts = all_texts(["a", "b", "unknown"], 3)
    log_probs = dict(zip(texts, model.log_prob(["a b"] * len(texts), texts), strict=True))
    assert np.exp(list(log_probs.values())).sum() == pytest.approx(1, abs=1e-5)

    [found] = model.generate_scored(["a b"], sampler=Beam(20, n_best=20, length_penalty=0))
    assert [each.text for each in found] == sorted(all_texts("ab", 3), key=lambda x: -log_probs[x])
    for text, log_prob in found:
        assert log_prob == pytest.approx(log_probs[text], abs=1e-5)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_language_model_sums_to_one_and_scores_its_samples_the_same(architecture):
    model = tiny_model(LanguageModel, architecture=architecture)
    assert np.exp(model.log_prob(all_texts("abx", 3))).sum() == pytest.approx(1, abs=1e-5)
    texts, log_probs = zip(*(best for [best] in model.generate_scored(40)), strict=True)
    assert len(set(texts)) > 5
    np.testing.assert_allclose(model.log_prob(texts), log_probs, atol=1e-5)

    prompts = ["b", "never-seen", "b b a"]
    for prompt, output in zip(prompts, model.generate(prompts), strict=True):
        assert output.split()[: len(prompt.split())] == prompt.split()


def test_a_stream_gets_the_same_samples_which_are_made_only_as_needed(monkeypatch):
    model, sampler, prompts = tiny_model(LanguageModel), Random(seed=1), ["", "a"] * 10
    expected, calls = model.generate(prompts, sampler=sampler), []
    function = model._generate_functions.get(sampler, None)
    graph, function.graph = function.graph, lambda *inputs: calls.append(1) or graph(*inputs)
    monkeypatch.setattr("tfseqgen.generation.request._OUTPUTS_PER_CALL", 4)
    found = model.iter_generate(tsg.text.Lines(prompts), sampler=sampler)
    first = next(found)
    assert len(calls) == 1
    assert [best.text for [best] in (first, *found)] == expected and len(set(expected)) > 4


@pytest.mark.parametrize("settings", [{"copy": True}, {"architecture": "recurrent"}])
def test_the_loop_over_batches_has_no_state_which_would_make_them_take_turns(settings):
    graph = (
        tiny_model(**settings)
        ._generate_functions.get(Beam(2), None)
        .graph.get_concrete_function()
        .graph
    )
    assert [op.type for op in graph.get_operations() if "While" in op.type] == ["StatelessWhile"]


def test_the_transformer_learns_raw_text(translator):
    assert translator.generate(SOURCES) == TARGETS
    scores = translator.evaluate(SOURCES[:2], ["Un chien court.", "Un chat"], return_dict=True)
    assert scores["accuracy"] == 7 / 8  # All but the early end.
    assert translator.generate(["Where is the cafe\u0301?"], sampler=Beam()) == [TARGETS[3]]


def test_the_recurrent_model_learns_saves_and_exports(tmp_path):
    model = tsg.models.for_corpus(SOURCES, TARGETS, architecture="recurrent", width=32)
    model.compile()
    model.fit(SOURCES, TARGETS, epochs=80, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.generate(SOURCES) == TARGETS
    loaded.export(tmp_path / "export")
    assert (tmp_path / "export" / "saved_model.pb").exists()


def test_odd_lines_get_one_output_each_in_order(translator):
    lines = ["", "zzz qqq", SOURCES[1], "dog " * 600, " ", "</s> |||", SOURCES[0]]
    with pytest.warns(tsg.InputWarning, match="cut to 12 tokens; the first is line 4"):
        outputs = translator.generate(lines)
    assert len(outputs) == len(lines)
    assert [outputs[row] for row in (0, 2, 4, 6)] == ["", TARGETS[1], "", TARGETS[0]]
    assert translator.generate([]) == []
    assert translator.log_prob([], []).shape == (0,)


def test_many_inputs_keep_their_order(translator):
    assert translator.generate(SOURCES * 900) == TARGETS * 900


def test_padding_and_order_have_no_effect_on_scores(translator):
    targets = ["Un", "", "chat dort chat dort.", "Le chien", "zzz"]
    alone = [translator.log_prob([x], [y])[0] for x, y in zip(SOURCES, targets, strict=True)]
    np.testing.assert_allclose(translator.log_prob(SOURCES, targets), alone, rtol=1e-5)


def test_a_seed_fixes_the_samples_whatever_their_order(translator):
    def sample(texts, seed):
        return translator.generate(texts, sampler=Random(temperature=4, seed=seed))

    assert sample(SOURCES, 1) == sample(SOURCES[::-1], 1)[::-1] != sample(SOURCES, 2)
    assert sample(SOURCES, None) != sample(SOURCES, None)
    assert len(set(sample(SOURCES[:1] * 20, 1))) > 10


def test_a_lower_limit_on_outputs(translator):
    assert translator.generate(SOURCES[:1], sampler=Greedy(), max_length=2) == ["Un chien"]
    with pytest.raises(tsg.InputError, match="own limit is 12"):
        translator.generate(SOURCES, max_length=13)


def test_logits_agree_with_log_probs():
    model, ids = tiny_model(), np.array([[4, 5, 2]], np.int32)
    log_probs = keras.ops.log_softmax(model((ids, ids))).numpy()[0, range(3), ids[0]]
    assert log_probs.sum() == pytest.approx(model.log_prob(["a b"], ["a b"])[0], abs=1e-5)


def test_one_tokenizer_means_one_table():
    tokenizer = tsg.text.WordTokenizer(["a"])
    shared = Seq2Seq.from_config(Seq2Seq(tokenizer, width=8).get_config())
    assert sum(weight.name == "table" for weight in shared.weights) == 1


def test_words_seen_once_are_dropped_only_if_that_loses_little():
    assert "rare" in tsg.models.for_corpus(["a a rare"], width=8).target_tokenizer.vocabulary
    model = tsg.models.for_corpus(["a " * 40 + "rare"], width=8)
    assert "rare" not in model.target_tokenizer.vocabulary
    assert model.max_length == 88  # Twice the longest text, with that word spelled.


def test_a_vocabulary_past_the_limit_is_refused_before_any_weight_is_made():
    with pytest.raises(tsg.InputError, match="past a generator's limit of 500,000"):
        tsg.models.Seq2Seq(tsg.text.WordTokenizer(map(str, range(500_000))))
    with pytest.raises(tsg.InputError, match="past the limit of 1,000,000"):
        tsg.text.WordTokenizer(["a"] * 1_000_001)
