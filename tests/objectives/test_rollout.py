import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine.cases import PAIRS
from tests.tiny import flat_weights, tiny_model
from tfseqgen import objectives
from tfseqgen.engine.stepper import ReplicaMap, Stepper


class Watcher(objectives.RolloutObjective):
    needs_reference = True

    def loss(self, model, prepared, *, training):
        self.seen = prepared["rollout"]
        self.log_probs = self.seen.log_probs.numpy()  # Before the step moves the weights.
        return -tf.reduce_mean(self.seen.log_probs_under(model) * self.seen.rewards)


def test_a_rollout_has_each_tokens_mask_log_probabilities_and_reward():
    model = tiny_model(dropout=0.5)
    watcher = Watcher(lambda s: [len(x) + 1 for x in s.outputs], num_samples=3, temperature=0.7)
    trainer = tsg.Trainer(model, [watcher])
    model.output_bias.assign(np.arange(6.0) / 4)
    drew = model.frozen_copy()
    trainer.compile(run_eagerly=True)
    trainer.fit(["a b"], verbose=0)

    rollout = watcher.seen
    source = model.condition({"source_ids": tf.constant([[4, 5, 2]] * 3)})
    ids = rollout.ids.numpy()
    np.testing.assert_array_equal(rollout.mask, ids > 0)
    for found, scorer in [
        (watcher.log_probs, drew),
        (rollout.reference_log_probs, trainer.reference),
    ]:
        expected = scorer.token_log_probs(source, ids, temperature=0.7, allow_unknown=False)
        np.testing.assert_allclose(found, expected, atol=1e-6)
    rewards = np.zeros(ids.shape)
    texts = model.target_tokenizer.decode(ids)
    rewards[range(3), (ids > 0).sum(axis=1) - 1] = [len(text) + 1 for text in texts]
    np.testing.assert_array_equal(rollout.rewards, rewards)
    np.testing.assert_array_equal(rollout.by_prompt(rollout.rewards), [rewards.sum(axis=1)])


def test_the_trainer_makes_one_reference_and_only_if_it_is_needed():
    both = [objectives.Reinforce(tsg.rewards.Length()), objectives.DirectPreference()]
    trainer = tsg.Trainer(tiny_model(), both)
    assert both[0].reference is both[1].reference is trainer.reference is not None
    assert tsg.Trainer(tiny_model(), [objectives.MaximumLikelihood()]).reference is None


@pytest.mark.parametrize("has_python_reward", [True, False])
def test_an_objective_that_overrides_prepare_gets_all_its_updates(has_python_reward):
    seen = []

    class Thrice(objectives.RolloutObjective):
        updates = 3

        def rewards(self, model, batch, rollout, *, training):
            return rollout.lengths

        def prepare(self, model, batch, key, *, training):
            seen.append(batch["rollout"].ids.numpy().tolist())
            return batch["rollout"]

        def loss(self, model, rollout, *, training):
            return -tf.reduce_mean(rollout.log_probs_under(model) * rollout.rewards)

    objective = Thrice(tsg.rewards.Length() if has_python_reward else None, num_samples=8)
    trainer = tsg.Trainer(tiny_model(), [objective])
    trainer.compile(run_eagerly=True)
    trainer.train_on_batch(["a"])
    assert trainer.optimizer.iterations == 3
    assert seen == [seen[0]] * 3


def test_micro_batches_draw_different_samples_and_a_late_error_changes_nothing():
    seen = []

    def reward(samples):
        seen.append(samples.outputs)
        return [1 / (2 - len(seen))] * len(samples)

    trainer = tsg.Trainer(tiny_model(), [objectives.Reinforce(reward, num_samples=16)])
    trainer.compile(run_eagerly=True, micro_batches=2)
    with pytest.raises(ZeroDivisionError):
        trainer.train_on_batch(["a", "a"])
    assert seen[0] != seen[1]
    assert trainer.steps == trainer.optimizer.iterations == 0


@pytest.mark.parametrize(
    ("attributes", "examples", "message"),
    [
        (
            {"takes": (tsg.text.Preferences,)},
            tsg.text.Pairs(*PAIRS),
            "list of ratings.*given pairs",
        ),
        ({"takes": (tsg.text.Pairs,)}, tsg.text.Prompts(["a"]), "needs targets"),
    ],
)
def test_an_objective_says_which_examples_it_takes(attributes, examples, message):
    trainer = tsg.Trainer(tiny_model(), [type("Own", (objectives.Objective,), attributes)()])
    trainer.compile()
    with pytest.raises(tsg.InputError, match=message):
        trainer.fit(examples)


def test_a_discriminator_is_pretrained_by_its_own_fit():
    judge = tsg.models.Discriminator.from_generator(tiny_model(tsg.models.LanguageModel))
    judge.compile(keras.optimizers.Adam(0.05))
    before = flat_weights(judge)
    with pytest.raises(tsg.InputError, match="in a Trainer"):
        judge.fit(["a"])
    assert (flat_weights(judge) == before).all()
    judge.fit([tsg.ratings.Choice("", "a b", "b b")], epochs=20, verbose=0)
    real, generated = judge.score(["a b", "b b"])
    assert real > 0 > generated


class ValueHead(objectives.Objective):
    def __init__(self, fault=None, **kwargs):
        super().__init__(**kwargs)
        self.fault = fault
        self.head = keras.layers.Dense(1)

    def attach(self, model):
        if self.fault != "unbuilt":
            self.head.build((None, model.backbone.width))

    def loss(self, model, batch, *, training):
        values = self.head(model.hidden_states(model.condition(batch), batch["target_ids"]))
        errors = tf.reduce_sum(tf.square(values - 1), [1, 2])
        return {"rows": errors, "none": None}.get(self.fault, tf.reduce_mean(errors))


def test_a_head_on_the_hidden_states_learns_and_an_unsaved_argument_is_refused(tmp_path):
    objective = ValueHead()
    trainer = tsg.Trainer(tiny_model(), [objective])
    trainer.compile(keras.optimizers.SGD(0.01), run_eagerly=True)
    trainer.train_on_batch(*PAIRS)
    assert objective.head.bias.numpy() != 0
    with pytest.raises(tsg.InputError, match="ValueHead would be saved without fault"):
        trainer.save(tmp_path / "trainer.keras")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("unbuilt", "build it in attach"), ("rows", "not the shape"), ("none", "not None")],
)
def test_a_faulty_objective_is_named(fault, message):
    trainer = tsg.Trainer(tiny_model(), [ValueHead(fault)])
    trainer.compile()
    with pytest.raises(tsg.InputError, match=f"ValueHead.*{message}"):
        trainer.fit(*PAIRS, verbose=0)


def test_parts_in_the_wrong_place_are_refused():
    words = tsg.text.WordTokenizer(["a", "b"])
    backbone = tsg.layers.TransformerBackbone(words.vocabulary_size, 8)
    model = tsg.models.Seq2Seq(words, backbone=backbone)
    sharing = objectives.Adversarial(tsg.models.Discriminator(words, words, backbone=backbone))
    with pytest.raises(tsg.InputError, match="shares weights"):
        tsg.Trainer(model, [sharing])
    with pytest.raises(tsg.InputError, match="not its class"):
        tsg.Trainer(model, [objectives.MaximumLikelihood])
    with pytest.raises(tsg.InputError, match="is an objective"):
        tsg.recipes.tune(model, *PAIRS, reward=objectives.MaximumLikelihood())


@pytest.mark.parametrize(("has_python_reward", "calls"), [(True, 2), (False, 1)])
def test_a_step_leaves_its_graph_only_for_a_python_reward(has_python_reward, calls, monkeypatch):
    model, called = tiny_model(), []
    objective = objectives.Adversarial(tsg.models.Discriminator.from_generator(model))
    if has_python_reward:
        objective = objectives.Reinforce(tsg.rewards.Length())
    for kind in (Stepper, ReplicaMap):

        def counted(self, shards, call=kind.__call__):
            called.append(self)
            return call(self, shards)

        monkeypatch.setattr(kind, "__call__", counted)
    trainer = tsg.Trainer(model, [objective])
    trainer.compile(run_eagerly=True)
    trainer.test_on_batch(*PAIRS)
    assert len(called) == calls
