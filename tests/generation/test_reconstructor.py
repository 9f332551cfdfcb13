import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.tiny import flat_weights, tiny_model
from tfseqgen.cli import main
from tfseqgen.models import Reconstructor
from tfseqgen.objectives import GRPO, PPO, Reinforce
from tfseqgen.objectives.policy.losses import scaled_nats
from tfseqgen.samplers import Beam, BestOf, Random

FACTS = list(itertools.product(*(["red", "blue", "tan", "gray"], "abcdefghij", "0123456789")))
SOURCES = [" ".join(facts) for facts in FACTS]
TARGETS = [f"{colour} {letter} is {digit}" for colour, letter, digit in FACTS]
SMALL = {"width": 32, "depth": 1, "dropout": 0.0, "max_length": 6}


@pytest.fixture(scope="module")
def reconstructor():
    keras.utils.set_random_seed(0)
    reconstructor = Reconstructor(tsg.models.for_corpus(TARGETS, SOURCES, **SMALL))
    reconstructor.compile()
    reconstructor.fit(SOURCES, TARGETS, epochs=8, batch_size=16, verbose=0)
    return reconstructor


@pytest.fixture(scope="module")
def forgetful():
    """A model that leaves the digit out more often than not."""
    keras.utils.set_random_seed(0)
    targets = [*TARGETS, *[text[:-5] for text in TARGETS] * 2]
    model = tsg.models.for_corpus(SOURCES * 3, targets, **SMALL)
    model.compile()
    model.fit(SOURCES * 3, targets, epochs=5, batch_size=32, verbose=0)
    return model


def share_whole(outputs):
    return np.mean(np.array(outputs) == TARGETS[: len(outputs)])


def test_the_score_is_the_sources_log_probability_and_falls_when_a_fact_is_lost(reconstructor):
    outputs = ["red a is 1", "red a", "red a is 1", "red b is 1"]
    scores = reconstructor.score(["red a 1"] * 4, outputs)
    np.testing.assert_allclose(
        scores, reconstructor.reverse.log_prob(outputs, ["red a 1"] * 4), atol=1e-5
    )
    assert scores[0] > scores[[1, 3]].max() + 1 and reconstructor.held_out_matching.beats_chance
    chat = [{"role": "system", "content": "blue"}, {"role": "user", "content": "red a 1"}]
    samples = tsg.rewards.Samples(sources=[chat], outputs=outputs[:1])
    np.testing.assert_allclose(reconstructor(samples), scores[:1], atol=1e-5)


def test_as_a_reward_it_restores_the_lost_fact_and_is_saved_with_the_trainer(
    reconstructor, forgetful, tmp_path
):
    model, before = forgetful.copy(), flat_weights(reconstructor.reverse)
    assert share_whole(model.generate(SOURCES)) < 0.2
    trainer = tsg.Trainer(model, [Reinforce(reconstructor)], likelihood_weight=0)
    trainer.compile(learning_rate=3e-3)
    history = trainer.fit(SOURCES, epochs=2, batch_size=16, verbose=0).history
    assert share_whole(model.generate(SOURCES)) > 0.9
    assert history["reward"][0] < history["reward"][1] < 0  # In nats, and not scaled.
    trainer.save(tmp_path / "trainer.keras")
    (kept,) = keras.saving.load_model(tmp_path / "trainer.keras").objectives[0].reward_models
    for each in (reconstructor, kept):
        np.testing.assert_array_equal(flat_weights(each.reverse), before)
    assert kept.held_out_matching == reconstructor.held_out_matching


def test_it_chooses_among_samples_and_orders_a_beams_list(reconstructor, forgetful):
    sources = SOURCES[:40]
    drawn = BestOf(12, reconstructor, sampler=Random(seed=0))
    assert share_whole(forgetful.generate(sources, sampler=drawn)) > 0.8
    ranked = BestOf(3, reconstructor, sampler=Beam(3, n_best=2), log_prob_weight=1)
    lists = forgetful.generate_scored(sources, sampler=ranked)
    whole_lists = forgetful.generate_scored(sources, sampler=Beam(3, n_best=3))
    for source, ours, whole in zip(sources, lists, whole_lists, strict=True):
        texts, log_probs = zip(*whole, strict=True)
        tokens = [len(text.split()) + 1 for text in texts]
        scores = reconstructor.score([source] * 3, texts) + np.divide(log_probs, tokens)
        assert ours == [whole[place] for place in np.argsort(-scores)[:2]]
    assert share_whole([outputs[0].text for outputs in lists]) > 0.8


def test_a_kept_one_or_any_reverse_model_serves_generate_and_score(
    reconstructor, forgetful, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    forgetful.save("model.keras")
    reconstructor.save("kept.keras")
    reconstructor.reverse.save("reverse.keras")
    for name, lines in {"in": SOURCES, "whole": TARGETS, "cut": [x[:-5] for x in TARGETS]}.items():
        (tmp_path / name).write_text("\n".join(lines[:40]))
    command = "generate model.keras --input in --beam 3 --reward kept.keras"
    assert main(command.split()) == 0
    assert share_whole(capsys.readouterr().out.splitlines()) > 0.8
    result = tsg.recipes.score(
        ["cut", "whole"], sources="in", metrics="reconstruction:reverse.keras"
    )
    expected = reconstructor.score(SOURCES[:40], TARGETS[:40]).mean()
    assert result.systems["whole"]["reconstruction"].value == pytest.approx(expected, abs=1e-4)
    assert result.verdict.outcome == "better"
    alone = tsg.recipes.score(["whole"], sources="in", metrics="kept.keras")
    assert alone.verdict.outcome == "better" and "most frequent output" in str(alone.verdict)
    for line, cause in {
        "generate model.keras --input in --best-of 2 --reward reconstruction": "its reverse model",
        "generate model.keras --input in --beam 2 --reward reverse.keras": "reconstruction:reverse",
        "generate model.keras --input in --reward kept.keras": "give --best-of or --beam",
        "score whole --metrics reconstruction": "its reverse model",
        "score whole --metrics kept.keras": "reconstruction needs sources",
        "tune model.keras --source in --reward reconstruction --out o.keras": "needs --target",
        "tune model.keras --source in --reward length --out o.keras --reward-out r.keras": "keep",
    }.items():
        assert main(line.split()) == 2 and cause in capsys.readouterr().err, line


def test_tune_trains_the_reverse_model_in_its_own_time_and_keeps_it(
    forgetful, tmp_path, monkeypatch
):
    minutes, fit = [], tsg.engine.text_model.TextModel.fit

    def noting(model, *data, **settings):
        minutes.append(settings.pop("minutes"))
        return fit(model, *data, **settings | {"epochs": min(settings["epochs"], 12)})

    monkeypatch.setattr("tfseqgen.engine.text_model.TextModel.fit", noting)
    settings = {"minutes": 8, "epochs": 1, "reward_out": tmp_path / "kept.keras", "verbose": 0}
    result = tsg.recipes.tune(
        forgetful.copy(), SOURCES, TARGETS, reward=["reconstruction", "length=0.1"], **settings
    )
    assert minutes == [2, 6] and "The reconstructor is in" in result.saved.message
    scores = tsg.models.load(tmp_path / "kept.keras").score(SOURCES[:1] * 2, TARGETS[:2])
    assert scores[0] > scores[1]


def test_the_reverse_of_a_checkpoint_is_its_copy_without_the_system_prompt():
    model = checkpoints.load("llama")
    model.system_prompt = "Answer."
    reverse = Reconstructor.for_pairs(model, *checkpoints.PAIRS).reverse
    assert (reverse.system_prompt, model.system_prompt) == (None, "Answer.")
    assert reverse.backbone is not model.backbone
    np.testing.assert_array_equal(flat_weights(reverse), flat_weights(model))
    marian = Reconstructor.for_pairs(checkpoints.shared("marian"), *checkpoints.PAIRS)
    assert isinstance(marian.reverse, tsg.models.Seq2Seq)  # Its own writes one language only.


def test_swapped_sides_are_noticed(reconstructor):
    with pytest.warns(tsg.InputWarning, match="not swapped"):
        reconstructor.score(TARGETS[:40], SOURCES[:40])


def test_too_few_sources_are_refused_before_any_training(forgetful):
    reconstructor = Reconstructor.for_pairs(forgetful, SOURCES, TARGETS)
    with pytest.raises(tsg.InputError, match=r"needs 6 different sources .* there are 3"):
        reconstructor.fit(SOURCES[:3] * 9, TARGETS[:3] * 9)


def test_a_gan_on_a_few_pairs_is_gentle_and_its_weak_discriminator_is_named(forgetful, tmp_path):
    settings = {"adversarial": True, "minutes": 5, "reward_out": tmp_path / "d.keras", "verbose": 0}
    with pytest.warns(tsg.InputWarning) as caught:
        result = tsg.recipes.tune(forgetful.copy(), SOURCES[:4], TARGETS[:4], **settings)
    assert len(result.history["loss"]) == 3
    is_weak = result.history["discriminator_accuracy"][-1] < 0.6
    assert is_weak == any("a weak judge" in str(x.message) for x in caught)


def test_one_that_has_learned_nothing_is_refused():
    reconstructor = Reconstructor(tiny_model())
    with pytest.raises(tsg.InputError, match="call fit"):
        reconstructor.score(["a"], ["b"])
    reconstructor.held_out_matching = tsg.results.agreement.Agreement(0.52, 0.42, 0.62, 100)
    with pytest.raises(tsg.InputError, match="not shown that it can tell"):
        tsg.Trainer(tiny_model(), [Reinforce(reconstructor)]).resolve_defaults(["a"])
    with pytest.raises(tsg.InputError, match="answers sources"):
        Reconstructor.for_pairs(tiny_model(tsg.models.LanguageModel), ["a"], ["b"])


def test_one_at_chance_scores_nothing_even_if_no_pair_could_be_held_out(tmp_path):
    reconstructor = Reconstructor(tsg.models.for_corpus(TARGETS, SOURCES, **SMALL))
    reconstructor.compile(learning_rate=1e-9)
    reconstructor.fit(SOURCES[::4], TARGETS[::4], epochs=1, verbose=0)
    reconstructor.save(tmp_path / "kept.keras")
    with pytest.raises(tsg.InputError, match=r"can tell .* of 100 training sources"):
        tsg.models.load(tmp_path / "kept.keras").score(SOURCES[:1], TARGETS[:1])


def test_nats_are_scaled_so_that_one_outlier_does_not_drown_the_other_groups():
    scaled = scaled_nats(tf.constant([[-3.0, -43.0], [-7.0, -7.2], [-0.1, -0.1]])).numpy()
    np.testing.assert_allclose(scaled, [[20 / 21, -20 / 21], [1 / 11, -1 / 11], [0, 0]], atol=1e-6)
    assert not scaled[2].any()


@pytest.mark.parametrize("algorithm", [Reinforce, GRPO, PPO])
def test_every_algorithm_learns_the_same_from_nats_at_any_level(algorithm, eagerly):
    def tuned(level):
        def reward(samples):
            return [level - 4 * len(text) for text in samples.outputs]

        reward.is_in_nats = True
        keras.utils.set_random_seed(0)
        trainer = tsg.Trainer(tiny_model(dropout=0.0), [algorithm(reward)])
        trainer.compile(keras.optimizers.SGD(0.1))
        trainer.train_on_batch(["a", "b"], ["a", "b"])
        assert (trainer.settings["kl_weight"], trainer.settings["likelihood_weight"]) == (0.03, 0.3)
        return flat_weights(trainer.model)

    np.testing.assert_allclose(tuned(-64), tuned(0), atol=1e-6)
