"""The settings that a `Trainer` ends with when it is given none."""

import json

import pytest

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.tiny import tiny_model
from tfseqgen.engine.variable_paths import variables_by_path
from tfseqgen.migrations import checkpoint_state
from tfseqgen.models import Discriminator, LanguageModel, RewardModel
from tfseqgen.objectives import GRPO, PPO, Adversarial, MaximumLikelihood, Reinforce
from tfseqgen.rewards import Bleu, Chrf, Length, WeightedSum

PAIRS, PROMPTS = (["a"], ["b"]), (["a"],)
FOR_ANY_REWARD = {
    "learning_rate": 1e-3,
    "likelihood_weight": 0,
    "kl_weight": 0.01,
    "temperature": 1,
}
FOR_A_METRIC = {"learning_rate": 3e-4, "kl_weight": 0.003}
FOR_A_REWARD_MODEL = {"kl_weight": 0.2, "kl_target": 2}


@pytest.fixture(scope="module")
def small():
    return tiny_model()


@pytest.fixture(scope="module")
def pretrained():
    return checkpoints.load("gpt2", lora_rank=1, max_length=4)


def trainer_for(model, objectives, data=PAIRS, **settings):
    trainer = tsg.Trainer(model, objectives, **settings)
    trainer.compile()
    trainer.resolve_defaults(*data)
    return trainer


@pytest.mark.parametrize(
    ("make", "changes"),
    [
        (lambda model: Reinforce(len), {}),
        (lambda model: Reinforce(Bleu()), FOR_A_METRIC),
        (lambda model: GRPO(WeightedSum([(Bleu(), 2)])), FOR_A_METRIC),
        (lambda model: PPO(WeightedSum([(Chrf(), 1), (Length(), 1)])), {"learning_rate": 3e-4}),
        (lambda model: Reinforce(RewardModel.from_generator(model)), FOR_A_REWARD_MODEL),
        (
            lambda model: GRPO(WeightedSum([(RewardModel.from_generator(model), 2)])),
            FOR_A_REWARD_MODEL,
        ),
        (lambda model: Reinforce(RewardModel.from_generator(model), kl_weight=0), {"kl_weight": 0}),
        (lambda model: Reinforce(len, kl_target=1), {"kl_weight": 0.2, "kl_target": 1}),
    ],
)
def test_the_defaults_follow_the_kind_of_reward(small, make, changes):
    assert trainer_for(small, [make(small)]).settings == FOR_ANY_REWARD | changes


@pytest.mark.parametrize(
    ("reward", "data", "changes"),
    [
        (Length(), PAIRS, {"likelihood_weight": 0.1, "temperature": 0.7}),
        (Length(), PROMPTS, {}),
        (Bleu(), PAIRS, {}),
    ],
)
def test_the_defaults_follow_the_backbone_and_the_data(pretrained, reward, data, changes):
    rate = float(pretrained.backbone.default_optimizer("fine_tuning").learning_rate)
    trainer = trainer_for(pretrained, [Reinforce(reward)], data)
    assert trainer.settings == pytest.approx(FOR_ANY_REWARD | changes | {"learning_rate": rate})
    assert trainer.default_batch_size == 8


def test_an_adversarys_defaults_follow_the_data_and_the_discriminator(small, pretrained):
    def settings(model, data):
        chosen = trainer_for(
            model, [Adversarial(Discriminator.from_generator(model))], data
        ).settings
        return chosen["temperature"], chosen["likelihood_weight"], chosen["warm_up"]

    assert settings(small, PAIRS) == (0.5, 0.3, 50)
    assert settings(tiny_model(LanguageModel), PROMPTS) == (1, 0.3, 50)
    assert settings(pretrained, PAIRS) == (0.7, 0.3, 400)


def test_what_the_user_gives_wins_and_no_likelihood_is_doubled(pretrained):
    given = Reinforce(Length(), kl_weight=0, temperature=1)
    trainer = trainer_for(pretrained, [given], likelihood_weight=0)
    assert (given.kl_weight, given.temperature, len(trainer.objectives)) == (0, 1, 1)
    trainer = trainer_for(pretrained, [Reinforce(Length()), MaximumLikelihood(weight=0.02)])
    assert (trainer.settings["likelihood_weight"], len(trainer.objectives)) == (0.02, 2)
    with pytest.raises(tsg.InputError, match="not both"):
        tsg.Trainer(pretrained, [MaximumLikelihood()], likelihood_weight=1)
    with pytest.raises(tsg.InputError, match="likelihood_weight of 1, so it needs targets"):
        trainer_for(pretrained, [Reinforce(Length())], PROMPTS, likelihood_weight=1)


@pytest.mark.parametrize("has_seen_data", [False, True])
def test_a_stored_trainer_trains_with_the_same_settings(has_seen_data, tmp_path):
    model = tiny_model()
    trainer = tsg.Trainer(model, [Adversarial(Discriminator.from_generator(model))])
    trainer.compile()
    if has_seen_data:
        trainer.resolve_defaults(*PAIRS)
    trainer.save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras")
    assert loaded.settings == trainer.settings
    loaded.run_eagerly = True
    assert loaded.test_on_batch(*PAIRS, return_dict=True)["nll"] > 0
    assert (loaded.settings["temperature"], loaded.settings["likelihood_weight"]) == (0.5, 0.3)


def test_a_trainer_of_format_1_keeps_the_settings_of_its_time():
    model, name = tiny_model(), checkpoints.FOLDER / "distilbert"
    label = tsg.models.TextClassifier.from_pretrained(name).classes[0]
    reward = WeightedSum([(tsg.rewards.Classifier(name, label), 2)])
    adversary = Adversarial(Discriminator.from_generator(model), temperature=1)
    config = tsg.Trainer(
        model, [Reinforce(reward, kl_weight=0, temperature=1), adversary]
    ).get_config()
    stored = json.dumps({**config, "format_version": 1})
    for setting in ('"likelihood_weight": null, ', '"temperature": 4.0, '):
        assert setting in stored
        stored = stored.replace(setting, "")

    loaded = tsg.Trainer.from_config(json.loads(stored))
    loaded.resolve_defaults(*PAIRS)
    assert loaded.settings == {
        "likelihood_weight": 0,
        "kl_weight": 0,
        "temperature": 1,
        "warm_up": 50,
    }
    ((classifier, _),) = loaded.objectives[0].python_reward.function.terms
    assert classifier.temperature == 1


def test_a_checkpoint_of_format_1_fits_a_trainer_that_has_gained_a_kl_target(small):
    taste = RewardModel.from_generator(small)
    old, new = (trainer_for(small, [Reinforce(taste, kl_weight=x)]) for x in (0, None))
    for trainer in (old, new):
        trainer.optimizer.build(trainer.weights_to_train)
    old_variables = variables_by_path(old)
    listed = checkpoint_state._format_1_order(old, old_variables)
    snapshot = {"format_version": 1, "variables": list(map(id, listed))}
    placed = checkpoint_state.variables_by_todays_path(snapshot, new, variables_by_path(new))
    assert placed and placed == {path: id(old_variables[path]) for path in placed}


def test_a_reward_learns_of_the_model_from_the_trainer(small, pretrained):
    bleu, given = Bleu(), Bleu(tokenize="13a")
    tsg.Trainer(small, [Reinforce(WeightedSum([(bleu, 1), (given, 1)]))])
    assert (bleu.get_config(), given.get_config()) == ({"tokenize": "none"}, {"tokenize": "13a"})

    name = checkpoints.FOLDER / "distilbert"
    classifier = tsg.rewards.Classifier(
        name, tsg.models.TextClassifier.from_pretrained(name).classes[0]
    )
    assert classifier.temperature == 4
    for model in (pretrained, small):
        tsg.Trainer(model, [Reinforce(classifier)])
        assert classifier.with_source == (model is pretrained)
