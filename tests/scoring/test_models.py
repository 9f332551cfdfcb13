import numpy as np
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import load
from tests.tiny import SOURCES, TARGETS
from tfseqgen.data.conversations import Conversations
from tfseqgen.objectives.divergence import DivergenceCheck
from tfseqgen.scoring.models import at_most_sources


def test_a_model_against_itself(translator):
    both = {"before": translator, "after": translator}
    result = tsg.evaluation.compare_models(both, SOURCES, TARGETS, reward=tsg.rewards.Length(3))
    assert result["greedy_chrf"].value == pytest.approx(100)
    assert result["greedy_distinct"].value == 1
    assert next(iter(result.headline)) == "sampled_reward"  # The verdict's.
    assert result["greedy_reward"].value == result.controls["references"]["sampled_reward"].value
    logs = translator.evaluate(SOURCES, TARGETS, return_dict=True)
    assert result["perplexity"].value == pytest.approx(logs["perplexity"], rel=1e-5)
    assert {score.p_value for score in result.systems["after"].values()} == {1, None}


@pytest.mark.parametrize(("distinct", "lines"), [(30, 30), (5, 10)])
def test_rows_that_share_a_source_are_its_references(translator, distinct, lines):
    sources = [SOURCES[row % 5] + " dog" * (row // 5) for row in range(distinct)]
    references = ["Oui"] * distinct + translator.generate(sources)
    result = tsg.evaluation.compare_models({"model": translator}, sources * 2, references)
    assert result["greedy_chrf"].value == pytest.approx(100)
    assert result.settings["lines"] == lines


def test_a_loss_per_token_counts_a_target_that_is_scored_past_the_limit():
    model, pairs = load("t5"), tsg.text.Pairs(["a dog"], ["the cat sat on a mat " * 20])
    count = model.target_tokenizer.lengths(pairs.targets)[0] + 1
    assert count > model.max_length
    loss = -model.log_prob(pairs)[0] / count
    result = tsg.evaluation.compare_models({"model": model}, pairs, max_length=1)
    assert result["perplexity"].value == pytest.approx(np.exp(loss))
    check = DivergenceCheck(model, pairs)
    check.on_train_begin()
    assert check._loss() == pytest.approx(loss)


def test_the_perplexity_of_conversations_is_that_of_the_models_own_loss():
    model = load("llama")
    chats = [[{"role": role, "content": "the cat"} for role in ("user", "assistant") * 2]]
    result = tsg.evaluation.compare_models({"model": model}, chats, max_length=1)
    model.compile()
    logs = model.evaluate(chats, return_dict=True, verbose=0)
    assert result["perplexity"].value == pytest.approx(logs["perplexity"], rel=1e-4)


@pytest.mark.parametrize("form", ["lists", "Conversations", "prompts and references"])
def test_models_are_compared_on_conversations(translator, form):
    prompts = [[{"role": "user", "content": source}] for source in SOURCES]
    whole = [
        [*x, {"role": "assistant", "content": y}] for x, y in zip(prompts, TARGETS, strict=True)
    ]
    texts = {"lists": [whole], "Conversations": [Conversations(whole)]}.get(
        form, [prompts, TARGETS]
    )
    result = tsg.evaluation.compare_models({"model": translator}, *texts)
    assert result["greedy_chrf"].value == pytest.approx(100)
    assert result["perplexity"].value < 1.5
    assert str(result.examples["Outputs"][0]).startswith(f"prompt: user: {SOURCES[0]}")


def test_a_cap_on_sources_keeps_all_their_references():
    pairs = tsg.text.Pairs([str(row % 60) for row in range(120)], ["a"] * 60 + ["b"] * 60)
    kept = at_most_sources(pairs, 2)
    assert (kept.sources, kept.targets) == (["0", "0", "30", "30"], ["a", "b", "a", "b"])


def test_curves_hold_the_plain_metrics_and_are_drawn(translator, tmp_path):
    fixed = ["Un chien dort .", "Le chat court .", "Un chien court .", "Oui"] * 5
    settings = {"prompts": SOURCES, "count": 20, "order": 2, "tokenize": "none"}
    systems = {"model": translator, "_$x$": fixed}
    curves = tsg.evaluation.quality_diversity(systems, TARGETS, temperatures=[9, 1], **settings)
    (cool, hot), (point,) = curves.points.values()
    assert np.greater([cool.quality.value, cool.self_bleu.value], [hot.quality.value, 0.5]).all()
    assert point.quality.value == pytest.approx(tsg.metrics.pooled_bleu(fixed, TARGETS, order=2))
    assert point.self_bleu.value == pytest.approx(tsg.metrics.self_bleu(fixed, order=2))
    tsg.plots.plot_curves(curves, tmp_path / "curves.svg")
    assert "_$x$" in (tmp_path / "curves.svg").read_text(encoding="utf-8")
    with pytest.raises(tsg.InputError, match="has 5 texts, fewer than count=20"):
        tsg.evaluation.quality_diversity({"few": TARGETS}, TARGETS, **settings)
