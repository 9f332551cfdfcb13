import re

import numpy as np
import pytest

import tfseqgen as tsg
from tests.engine.cases import PAIRS
from tests.engine.test_keras_contract import small_generator
from tests.promises.state import briefly
from tests.tiny import flat_weights
from tfseqgen.cli import main
from tfseqgen.recipes.reward_names import parse_rewards, reward_digest

SMALL = {"width": 4, "heads": 1, "depth": 1, "epochs": 2, "max_length": 4}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, texts in zip(("source", "target"), PAIRS, strict=True):
        (tmp_path / name).write_text("\n".join(texts), encoding="utf-8")
    with briefly():
        yield


def test_train_gives_the_commands_model_and_writes_nothing_unasked(tmp_path, capsys):
    result = tsg.recipes.train(*PAIRS, validation_data=PAIRS, verbose=0, **SMALL)
    assert capsys.readouterr() == ("", "") and len(list(tmp_path.iterdir())) == 2
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in SMALL.items()]
    files = "--source source --target target --valid-source source --valid-target target"
    assert main(["train", *files.split(), "--out", "m.keras", *flags]) == 0
    np.testing.assert_array_equal(
        flat_weights(tsg.models.load("m.keras")), flat_weights(result.model)
    )
    assert capsys.readouterr().out == f"{result} Saved m.keras.\n"


def test_tune_gives_the_commands_model_and_learns_in_place():
    model, _ = small_generator()
    model.save("start.keras")
    result = tsg.recipes.tune(model, *PAIRS, reward=tsg.rewards.Chrf(), epochs=2, verbose=0)
    line = "tune start.keras --source source --target target --reward chrf --epochs 2 --out m.keras"
    assert main(line.split()) == 0 and result.model is model
    np.testing.assert_array_equal(flat_weights(tsg.models.load("m.keras")), flat_weights(model))
    assert (result.original.output_bias.numpy() != model.output_bias.numpy()).any()
    assert set(result.to_dict()["after"]) > {"greedy_reward", "sampled_chrf", "perplexity"}


@pytest.mark.parametrize(
    ("method", "log"),
    [({"adversarial": True}, "discriminator_loss"), ({"ratings": None}, "kl_weight")],
    ids=["adversarial", "reward_model"],
)
def test_a_decoder_only_model_is_tuned_by_a_discriminator_and_by_scores(method, log):
    if "ratings" in method:
        method = {"ratings": [tsg.ratings.Scored("a", x, len(x)) for x in PAIRS[1]]}
    model = tsg.models.for_corpus(*PAIRS, decoder_only=True, width=4, depth=1, max_length=3)
    before = flat_weights(model)
    result = tsg.recipes.tune(model, *PAIRS, epochs=1, verbose=0, **method)
    assert log in result.history and (flat_weights(model) != before).mean() > 0.7
    assert result.agreement is None  # These ratings are too few to hold any out.


def test_a_diverged_run_leaves_the_model_as_it_was():
    model, _ = small_generator()
    before = flat_weights(model)
    with pytest.raises(tsg.InputError, match="diverged"):
        tsg.recipes.tune(model, PAIRS[0], reward="length:1", epochs=2, learning_rate=1e3, verbose=0)
    np.testing.assert_array_equal(flat_weights(model), before)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tsg.recipes.train(*PAIRS, epoch=1), TypeError, "'epoch': did you mean epochs"),
        (lambda: tsg.recipes.train(*PAIRS, json=True), TypeError, "unexpected keyword 'json'"),
        (lambda: tsg.recipes.train(*PAIRS, minutes="5"), tsg.InputError, "`minutes` must be"),
        (lambda: tsg.recipes.train(*PAIRS, validation_data=["a"]), tsg.InputError, "same sides"),
        (lambda: tsg.recipes.train(["a"], ["b", "c"]), tsg.InputError, "1 sources but 2 targets"),
        (lambda: tsg.recipes.train([" "], ["b"]), tsg.InputError, "the sources: every line is"),
        (lambda: tsg.recipes.tune(small_generator()[0], ["a"]), tsg.InputError, "give one of"),
        (
            lambda: tsg.recipes.tune(5, ["a"], reward="chrf"),
            tsg.InputError,
            "expected a generator",
        ),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")
def test_a_saved_reward_model_is_a_reward_by_its_file_and_is_not_overwritten(capsys):
    model = small_generator()[0]
    model.save("model.keras")
    taste = tsg.models.RewardModel.from_generator(model)
    taste.save("taste.keras")
    samples = tsg.rewards.Samples(sources=PAIRS[0], outputs=PAIRS[1])
    doubled = parse_rewards("taste.keras=2", model)
    np.testing.assert_allclose(doubled(samples), 2 * taste.score(*PAIRS), rtol=1e-5)
    with pytest.raises(tsg.InputError, match="conditional=False"):
        taste(tsg.rewards.Samples(outputs=PAIRS[1]))

    refused = {
        "--reward model.keras --out out.keras": "not a RewardModel",
        "--ratings taste.keras --out out.keras": "goes to --reward",
        "--reward taste.keras --out taste.keras": "would replace taste.keras",
    }
    for flags, message in refused.items():
        assert main(f"tune model.keras --source source {flags}".split()) == 2
        assert message in capsys.readouterr().err
    flags = "--reward taste.keras --epochs 1 --out out.keras"
    assert main(f"tune model.keras --source source {flags}".split()) == 0
    assert re.search("Defaults for this kind of run: .*kl_target=2", capsys.readouterr().err)

    before = reward_digest("taste.keras")
    taste.head.assign(taste.head + 1)
    taste.save("taste.keras")
    assert reward_digest("taste.keras") != before


def test_the_algorithms_settings_are_checked_before_a_reward_model_is_fitted(monkeypatch):
    monkeypatch.setattr(tsg.models.RewardModel, "fit", lambda *_, **__: pytest.fail("too late"))
    ratings = [tsg.ratings.Scored("a", text, len(text)) for text in PAIRS[1]]
    with pytest.raises(tsg.InputError, match="num_samples of 2 or more"):
        tsg.recipes.tune(small_generator()[0], *PAIRS, ratings=ratings, num_samples=1)
