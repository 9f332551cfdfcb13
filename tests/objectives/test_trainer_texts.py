"""A trainer loses no text, and holds what its reward does not count."""

import numpy as np
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import SOURCES, load
from tests.tiny import tiny_model
from tfseqgen.objectives import GRPO, DirectPreference, Reinforce
from tfseqgen.objectives.direct_preference import preference_leads


def test_preferences_that_differ_in_a_new_character_or_past_the_limit_are_learned(tmp_path):
    model = load("t5", lora_rank=2)
    long = "the " * (model.max_length + 5)
    choices = [
        tsg.ratings.Choice("a", "☃ a", "☂ a"),
        tsg.ratings.Choice("b", long + "a", long + "b"),
    ]
    trainer = tsg.Trainer(model, [DirectPreference()])
    trainer.compile(learning_rate=0.01, run_eagerly=True)
    margins = trainer.fit(choices, batch_size=2, epochs=3, verbose=0).history["margin"]
    assert margins[0] == pytest.approx(0, abs=1e-4)
    assert np.abs(preference_leads(model, trainer.reference, choices)).min() > 1e-4
    trainer.save(tmp_path / "trainer.keras")
    again = tsg.models.load(tmp_path / "trainer.keras")
    np.testing.assert_allclose(
        again.reference.log_prob(["a"], ["☃"]), trainer.reference.log_prob(["a"], ["☃"])
    )


def test_on_prompts_alone_the_starting_outputs_stand_in_for_targets():
    model = load("t5")
    objective = Reinforce(lambda samples: [0.0] * len(samples), max_length=4, kl_weight=0)
    trainer = tsg.Trainer(model, [objective])
    trainer.compile(learning_rate=1e-3, run_eagerly=True)
    quiet = tsg.callbacks.Alarms(ignore=("one_output", "nothing", "copy"))
    before = trainer.evaluate(SOURCES[:2], return_dict=True)["nll"]
    trainer.fit(SOURCES[:2], epochs=3, callbacks=[quiet], verbose=0)
    assert trainer.evaluate(SOURCES[:2], return_dict=True)["nll"] < before
    assert (trainer.settings["likelihood_weight"], trainer.settings["temperature"]) == (0.1, 0.7)


def test_a_base_model_is_not_held_to_its_greedy_outputs():
    trainer = tsg.Trainer(load("gpt2"), [Reinforce(tsg.rewards.Length(3))])
    trainer.resolve_defaults(SOURCES)
    assert (trainer.settings["likelihood_weight"], trainer.settings["temperature"]) == (0, 1)


def test_samples_that_cannot_end_are_blamed_on_the_limit():
    model = tiny_model(max_length=8)
    model.output_bias.assign(np.eye(6)[2] * -30)  # The end token.
    trainer = tsg.Trainer(model, [GRPO(lambda x: [0.0] * len(x), max_length=2)])
    trainer.compile(run_eagerly=True)
    with pytest.warns(tsg.callbacks.TrainingWarning, match="max_length of 2 tokens") as caught:
        trainer.fit(["a"] * 64, batch_size=32, verbose=0)
    assert not any("temperature" in str(warning.message) for warning in caught)
