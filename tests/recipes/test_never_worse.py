"""`train --from` and `tune` keep the better of the start and the result, and say which."""

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import all_texts, flat_weights, tiny_model
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.results.agreement import Agreement
from tfseqgen.results.resampling import Resampler
from tfseqgen.scoring.model_verdict import verdict_on_models

pytestmark = pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")

SOURCES = all_texts("abc", 4)[1:]
LEARNED, UNSEEN = SOURCES[::3], SOURCES[1::3] + SOURCES[2::3]


def both(sources, target):
    return sources, [target] * len(sources)


@pytest.fixture(scope="module")
def says_a():
    """A trained model that mostly answers "a"."""
    keras.utils.set_random_seed(0)
    model = tiny_model(words=list("abc"), max_length=5, dropout=0.0)
    model.compile()
    model.fit(LEARNED * 4, ["a"] * 3 * len(LEARNED) + ["b"] * len(LEARNED), epochs=40, verbose=0)
    return model


@pytest.fixture
def model(says_a):
    return says_a.copy()


def count_of(word):
    return lambda samples: [float(text == word) for text in samples.outputs]


def test_training_that_harms_the_held_out_lines_saves_the_start(model, tmp_path):
    result = tsg.recipes.train(
        *both(LEARNED, "c"),
        validation_data=both(UNSEEN, "a"),
        start_from=model,
        out=tmp_path / "m.keras",
        verbose=0,
    )
    saved = tsg.models.load(tmp_path / "m.keras")
    np.testing.assert_array_equal(flat_weights(saved), flat_weights(model))
    assert result.kept_epoch == 0 and result.verdict.outcome == "no_change"
    assert len(result.history["loss"]) == 5
    assert str(result).startswith("No measurable change: no epoch beat the starting model")


def test_training_that_helps_is_tested_on_lines_that_chose_nothing(model):
    result = tsg.recipes.train(
        *both(LEARNED, "c"),
        validation_data=both(UNSEEN, "c"),
        start_from=model,
        epochs=12,
        learning_rate=0.1,
        verbose=0,
    )
    assert result.verdict.outcome == "better" and "on 40 held-out lines" in str(result.verdict)
    assert result.after["new"]["loss"] < result.before["new"]["loss"]
    assert len(str(result).splitlines()) <= 8


@pytest.mark.parametrize(("target", "epochs"), [("a", 3), ("c c c", 10)], ids=["known", "new"])
def test_too_few_lines_are_learned_gently_and_kept(model, target, epochs, monkeypatch):
    # Among so few words, even a guess is under the usual limit.
    monkeypatch.setattr("tfseqgen.recipes.training.run._KNOWN_TASK_LOSS", 1.2)
    result = tsg.recipes.train(*both(UNSEEN[:30], target), start_from=model, verbose=0)
    assert result.verdict.outcome == "too_few" and f"gently, for {epochs} ep" in str(result.verdict)
    assert not result.after and (flat_weights(result.model) != flat_weights(model)).any()


def test_words_that_a_model_spells_well_get_no_tokens_of_their_own(monkeypatch):
    monkeypatch.setattr("tfseqgen.tokenizers.subword_tokenizer._FEWEST_SAVED", 1)
    letters = tsg.text.SubwordTokenizer.from_texts(["a b c ba cb"])
    model = tsg.models.LanguageModel(letters, width=8, depth=1, dropout=0.0)
    model.compile(learning_rate=0.05)
    model.fit(["abcabc"] * 8, epochs=40, verbose=0)
    assert letters.grown(["abcabc"] * 6).vocabulary_size > letters.vocabulary_size
    model.adapt(tsg.text.PlainTexts(["abcabc"] * 6))
    assert model.target_tokenizer.vocabulary == letters.vocabulary


def tune(model, **settings):
    settings = {"epochs": 6, "learning_rate": 0.1, "batch_tokens": 80, "verbose": 0, **settings}
    return tsg.recipes.tune(model, LEARNED, validation_data=UNSEEN, **settings)


def test_a_reward_that_rises_while_its_judge_falls_is_called_that(model):
    result = tune(model, reward=count_of("b"), judge=count_of("a"), ignore_alarm="one_output")
    assert result.verdict.outcome == "judge_fell" and result.kept_epoch > 0
    assert str(result).startswith("The reward rose and the judge fell: the reward of greedy")
    assert result.comparison.settings["lines"] == 40 and len(str(result).splitlines()) <= 8


def test_a_reward_that_rises_only_on_the_training_prompts_keeps_the_start(model):
    def two_faced(samples):
        pairs = zip(samples.sources, samples.outputs, strict=True)
        return [float(output == ("b" if source in LEARNED else "a")) for source, output in pairs]

    before = flat_weights(model)
    result = tune(model, reward=two_faced, ignore_alarm="one_output")
    np.testing.assert_array_equal(flat_weights(model), before)
    assert result.kept_epoch == 0 and "the starting weights are kept" in str(result.verdict)


def test_preferences_are_chosen_by_and_tested_on_different_pairs(model):
    prompts = [f"{x} {y}" for x in SOURCES[:12] for y in SOURCES[:39]]
    choices = [tsg.ratings.Choice(prompt, "b", "a") for prompt in dict.fromkeys(prompts)]
    result = tsg.recipes.tune(model, LEARNED, ratings=choices, dpo=True, epochs=1, verbose=0)
    assert result.verdict.outcome == "better" and "val_loss" in result.history
    assert result.agreement.ratings == round(0.15 * len(choices)) // 2


def test_a_reward_model_at_chance_is_refused_and_its_trainer_still_opens(model, tmp_path):
    taste = tsg.models.RewardModel.from_generator(model)
    taste.held_out_agreement = Agreement(0.5, 0.4, 0.6, ratings=100)
    tsg.Trainer(model, [tsg.objectives.Reinforce(taste)]).save(tmp_path / "trainer.keras")
    assert tsg.models.load(tmp_path / "trainer.keras").model is not None
    with pytest.raises(tsg.InputError, match="no sign of having learned anything"):
        tune(model, reward=taste)


def test_a_model_that_train_changes_in_place_is_restored_if_the_run_diverges(model, monkeypatch):
    monkeypatch.setattr(type(model.backbone), "can_grow", False)
    before = flat_weights(model)
    with pytest.raises(tsg.InputError, match="diverged"):
        tsg.recipes.train(*both(LEARNED, "c"), start_from=model, learning_rate=1e4, verbose=0)
    np.testing.assert_array_equal(flat_weights(model), before)


def test_repeated_sources_in_two_files_are_in_one_part_each(tmp_path):
    lines = [f"source {number % 800}" for number in range(2400)]
    for name in ("sources", "targets"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    corpus = Corpus(GivenTexts(tmp_path / "sources", tmp_path / "targets"), None, LearnedSources())
    parts = [set(x.inputs) for x in (corpus.examples(), corpus.choosing, corpus.testing)]
    assert sum(map(len, parts)) == 800 == len(set.union(*parts))


def test_runs_that_change_nothing_are_seldom_called_better():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(200):
        lines = rng.integers(10, 100)
        scores = rng.exponential(size=lines) * rng.exponential(size=(2, lines))
        estimates = {
            x: {"greedy_reward": Resampler(200).mean(y)} for x, y in zip("ab", scores, strict=True)
        }
        outcomes.append(verdict_on_models(estimates, "greedy_reward", lines, "lines").outcome)
    assert outcomes.count("better") <= 10
