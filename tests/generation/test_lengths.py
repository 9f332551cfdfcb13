"""Limits of length follow the corpus, and an example is learned whole or not at all."""

import runpy

import numpy as np
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import load
from tests.tiny import tiny_model
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Pairs, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.data.ids import END_ID


def words(count, word="a"):
    return f" {word}" * count


@pytest.mark.parametrize("settings", [{}, {"copy": True}])
def test_a_default_limit_rises_for_training_and_validation(settings):
    model = tiny_model(max_length=None, **settings)
    model.compile(run_eagerly=True)
    model.fit(["a"], [words(300)], validation_data=([words(600)], ["b"]), verbose=0)
    assert model.max_length > 600
    assert tsg.models.for_corpus([words(700)], width=8, depth=1).max_length > 700


def test_a_limit_of_the_users_leaves_examples_out_and_counts_them():
    model = tiny_model(max_length=3)
    model.compile(run_eagerly=True)
    with pytest.warns(tsg.InputWarning, match="left out 1 of 2 .* 'b', has a target of 4 tokens"):
        model.fit(["a", "b"], ["a", words(4)], verbose=0)
    assert model.max_length == 3
    with pytest.raises(tsg.InputError, match="every example is too long"):
        tiny_model(max_length=3).within_limits(Pairs(["a"], [words(4)]))


def test_a_checkpoint_scores_a_target_past_its_default_limit_whole():
    model, target = load("t5"), [words(300)]
    expected = load("t5", max_length=1000).log_prob(["a"], target)
    assert model.log_prob(["a"], target) == pytest.approx(expected) and model.max_length == 256


def chat(*contents):
    roles = ["user", "assistant"] * len(contents)
    return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]


@pytest.mark.parametrize(
    "make",
    [
        lambda texts: Pairs(["a", "a"], texts),
        PlainTexts,
        Prompts,
        lambda texts: Preferences([tsg.ratings.Choice("a", " b", text) for text in texts]),
        lambda texts: Conversations([chat("a", "b", "a", text) for text in texts]),
        lambda texts: TwoCorpora({"first": texts, "second": ["a"]}),
    ],
)
def test_every_type_of_examples_loses_only_what_the_positions_cannot_hold(make):
    model = load("llama")
    examples = make([words(3), words(2 * model.backbone.max_positions)])
    model.adapt(examples, verbose=0)
    with pytest.warns(tsg.InputWarning, match="left out 1 of .* has positions for"):
        kept = model.within_limits(examples)
    assert len(kept) == 1 and model.within_limits(kept) is kept


def test_a_prompt_and_its_output_share_the_positions(tmp_path):
    model = load("gpt2")
    positions = model.backbone.max_positions
    short, long = "\t" * 2, "\t" * (positions - 3)  # A token each.
    examples = Pairs([long, short], [short, long])
    model.adapt(examples, verbose=0)
    assert model.within_limits(examples) is examples
    columns = model.encode_examples(examples)
    assert (columns["source"].lengths + columns["target"].lengths).tolist() == [positions] * 2
    assert np.sum(columns["target"].padded(np.arange(2)) == END_ID) == 2

    (full,), (roomy,) = model.generate_scored(examples.sources)
    assert full.finish_reason == "length" and len(full.text) < len(roomy.text)
    model.export(tmp_path / "ct2", format="ctranslate2", quantization="float32")
    runner = runpy.run_path(str(tmp_path / "ct2" / "run_model.py"))["Model"](tmp_path / "ct2")
    assert runner.answer(examples.sources[:1])[0][:2] == (full.text, "length")
    model.export(tmp_path / "hf", format="transformers")
    assert tsg.models.from_pretrained(tmp_path / "hf").max_length == model.max_length
