"""A pretrained model that is told which domain to write, and the recipes that start from one."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, load
from tests.tiny import flat_weights
from tfseqgen.cli import main
from tfseqgen.recipes.unpaired.edit_likelihood import EditTrainer

SOURCES = ["the dog", "a cat"]
PAIRS = {"a": (SOURCES, ["le chien", "un chat"]), "b": (SOURCES, ["a dog", "the cat"])}


@pytest.mark.parametrize("name", ["bart", "gpt2"])
def test_one_source_gets_each_domains_target_in_every_format(name, tmp_path):
    model = load(name, domains=["a", "b"], dropout=0.0, max_length=12)
    model.compile(learning_rate=0.02)
    model.fit(PAIRS, epochs=300, verbose=0)
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "served", to="a")
    again, export = (
        tsg.models.load(tmp_path / "model.keras"),
        tf.saved_model.load(str(tmp_path / "served")),
    )
    for to, (sources, targets) in PAIRS.items():
        assert again.generate([*sources, ""], to=to) == [*targets, ""]
        served = export.signatures[f"to_{to}"](text=tf.constant(sources))
        assert [x.decode() for x in served["text"].numpy()] == targets
        log_probs = model.log_prob(sources, targets, to=to)
        np.testing.assert_allclose(served["log_prob"], log_probs, atol=1e-4)
    assert export.serve(tf.constant(SOURCES))["text"].numpy()[0] == b"le chien"
    for format in ("transformers", "ctranslate2"):
        with pytest.raises(tsg.InputError, match="cannot tell a pretrained model its domain"):
            model.export(tmp_path / format, format=format)


@pytest.mark.parametrize("name", ["t5", "bart", "gpt2", "llama"])
def test_a_corpus_reads_as_the_same_sources_and_targets_as_pairs_do(name):
    model = load(name, domains=["a", "b"])
    ids = tf.constant(model.encode_corpus(SOURCES).padded(np.arange(2)))
    condition = model.condition({"source_ids": ids, "domain": tf.constant([0, 0])})
    found = model.token_log_probs(condition, ids).numpy().sum(axis=1)
    np.testing.assert_allclose(found, model.log_prob(SOURCES, SOURCES, to="a"), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::tfseqgen.objectives.alarms.TrainingWarning")
@pytest.mark.filterwarnings("ignore:the time ran out")
def test_a_recipe_improves_a_pretrained_model_by_rewards_and_back_translation():
    recipe = tsg.recipes.StyleTransfer(
        *tsg.datasets.reviews(100), start_from=FOLDER / "bart", max_length=48
    )
    assert np.array_equal(flat_weights(recipe.model), flat_weights(load("bart")))
    goals = [*recipe.objectives(), tsg.objectives.BackTranslation()]
    logs = recipe.improve(goals, minutes=0.01).history
    assert np.isfinite([logs[name] for name in ("reward", "back_translation", "score")]).all()


def test_a_style_is_learned_with_every_character_of_its_texts(monkeypatch):
    monkeypatch.setattr(EditTrainer, "fit", lambda *_, **__: None)
    a, b = ([f"{{ø}} {text}" for text in side] for side in tsg.datasets.reviews(100))
    recipe = tsg.recipes.StyleTransfer(a, b, start_from=FOLDER / "t5")
    recipe.start()
    tokenizer = recipe.model.target_tokenizer
    assert tokenizer.decode(tokenizer.encode(b[:1])) == b[:1]


def test_the_command_starts_from_a_folder_and_goes_on_from_its_own_file(tmp_path, capsys):
    for name, texts in zip("ab", tsg.datasets.news(100), strict=True):
        (tmp_path / name).write_text("\n".join(texts), encoding="utf-8")

    def summarize(start, out, *flags):
        paths = [tmp_path / "a", tmp_path / "b", "--from", start, "--out", tmp_path / out]
        return main(["unpaired", "summarize", *map(str, paths), "--minutes", "0.02", *flags])

    assert summarize(FOLDER / "t5", "first.keras", "--json") == 0
    assert "fluency_to_b" in json.loads(capsys.readouterr().out)["systems"]["model"]
    assert summarize(tmp_path / "first.keras", "second.keras") == 0
    assert tsg.models.load(tmp_path / "second.keras").backbone.origin == "t5"
    capsys.readouterr()
    assert summarize(tmp_path / "first.keras", "first.keras") == 2
    assert "would replace" in capsys.readouterr().err
    assert summarize(FOLDER / "bart", "third.keras", "--width", "32") == 2
    assert "--width is for a new model, and cannot go with --from" in capsys.readouterr().err


@pytest.mark.parametrize("length", [None, 2])
def test_a_summarizer_learns_from_real_summaries_and_the_documents_that_it_writes_for_them(
    length, monkeypatch
):
    documents, headlines = tsg.datasets.news(300, seed=0)[0], tsg.datasets.news(300, seed=1)[1]
    recipe = tsg.recipes.Summarization(
        documents, headlines, length=length, start_from=FOLDER / "t5"
    )
    lessons = []

    def fit(pairs, **settings):
        lessons.append((pairs, settings["minutes"]))
        recipe.model.optimizer.iterations.assign(4)

    monkeypatch.setattr(recipe.model, "fit", fit)
    monkeypatch.setattr(recipe.model, "generate", lambda x, to, **_: [f"{to}: {y}" for y in x])
    recipe.start(minutes=10)
    (backwards, first), (forwards, second) = lessons
    assert list(backwards) == ["a"] and set(backwards["a"][1]) <= set(recipe.training["a"])
    assert list(forwards) == ["b"] and first + second == pytest.approx(7.5, abs=0.05)
    sources, targets = forwards["b"]
    if length is None:
        assert len(set(targets)) > 20 and set(targets) <= set(recipe.training["b"])
        assert sources == [f"a: {text}" for text in targets]
    else:  # No real one is so short.
        assert set(sources) <= set(recipe.training["a"])
        assert {len(text.split()) for text in targets} == {2}


def test_a_summarizers_limits_are_in_tokens_however_many_a_word_takes(monkeypatch):
    documents, headlines = tsg.datasets.news(300, seed=0)[0], tsg.datasets.news(300, seed=1)[1]
    recipe = tsg.recipes.Summarization(documents, headlines, start_from=FOLDER / "t5")
    model, limits = recipe.model, []

    def generate(texts, *, max_length, **_):
        limits.append(max_length)
        return list(texts)

    monkeypatch.setattr(model, "fit", lambda *_, **__: model.optimizer.iterations.assign(4))
    monkeypatch.setattr(model, "generate", generate)
    recipe.start(minutes=10)
    longest = [model.target_tokenizer.lengths(x).max() for x in (documents, headlines)]
    assert min(limits) >= min(longest[0], model.max_length)
    assert recipe.objectives()[0].max_length >= min(longest[1], model.max_length)


def test_a_model_without_the_two_domains_is_refused():
    with pytest.raises(tsg.InputError, match="with the domains a and b"):
        tsg.recipes.StyleTransfer(*tsg.datasets.reviews(100), start_from=load("bart"))
