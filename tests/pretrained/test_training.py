"""A pretrained model is an ordinary one."""

import keras
import numpy as np
import pytest
import safetensors.numpy
import scipy.special
import scipy.stats
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import ANSWERS, FOLDER, PAIRS, SOURCES, TARGETS, load, shared
from tests.tiny import flat_weights
from tfseqgen import objectives
from tfseqgen.cli import main
from tfseqgen.engine.paths import check_export_path
from tfseqgen.ops.softmax import large_softmax_log_likelihood
from tfseqgen.optimizers.fused_adam import FusedAdam

SHORT = ["the dog", "a cat", "a"], ["le chien", "un chat", "où"]


def test_it_learns_pairs_by_heart_and_keeps_them_in_every_format(tmp_path):
    model = load("t5", dropout=0.0, max_length=12)
    model.compile(learning_rate=0.03)
    model.fit(*SHORT, epochs=250, verbose=0)
    assert model.generate([*SHORT[0], ""]) == [*SHORT[1], ""]

    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "hf", format="transformers")
    for again in (
        tsg.models.load(tmp_path / "model.keras"),
        tsg.models.from_pretrained(tmp_path / "hf"),
    ):
        np.testing.assert_array_equal(flat_weights(again), flat_weights(model))

    model.export(tmp_path / "served", sampler=tsg.samplers.Beam(2, n_best=2))
    assert (tmp_path / "served/tokenizer.json").exists()
    check_export_path(tmp_path / "served")
    ids = tf.ragged.constant(model.source_tokenizer.checkpoint_ids(SHORT[0]))
    export = tf.saved_model.load(str(tmp_path / "served"))
    answer = export.signatures["ids"](
        input_ids=ids.to_tensor(), attention_mask=tf.ones_like(ids).to_tensor()
    )
    written = tf.RaggedTensor.from_tensor(answer["output_ids"], answer["length"] + 1)
    assert written.to_list() == model.target_tokenizer.checkpoint_ids(SHORT[1])
    np.testing.assert_allclose(answer["log_prob"], model.log_prob(*SHORT), atol=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "bart"])
def test_lora_moves_only_its_adapters_which_merge_and_travel_alone(name, tmp_path):
    model = load(name, lora_rank=2)
    frozen = [weight.numpy() for weight in model.backbone.transformer.weights]
    model.compile(learning_rate=0.1, run_eagerly=True)
    model.train_on_batch(*PAIRS)
    for weight, before in zip(model.backbone.transformer.weights, frozen, strict=True):
        np.testing.assert_array_equal(weight.numpy(), before)
    tuned = model.log_prob(*PAIRS)
    assert np.abs(tuned - ANSWERS[name]["log_probs"]).min() > 0.01

    model.export(tmp_path / "hf", format="transformers")
    merged = tsg.models.from_pretrained(tmp_path / "hf")
    np.testing.assert_allclose(merged.log_prob(*PAIRS), tuned, atol=1e-3)
    written, original = (
        safetensors.numpy.load_file(x / "model.safetensors")
        for x in (tmp_path / "hf", FOLDER / name)
    )
    assert written.keys() == original.keys()
    model.save_adapters(tmp_path / "adapters")
    again = load(name, lora_rank=2)
    again.load_adapters(tmp_path / "adapters")
    np.testing.assert_array_equal(flat_weights(again), flat_weights(model))


def test_every_objective_runs_and_the_reference_shares_the_frozen_weights(tmp_path):
    model = load("llama", lora_rank=2, max_length=6)
    model.load_adapters(FOLDER / "llama_adapters")
    judge = tsg.models.Discriminator.from_pretrained(FOLDER / "bert", max_length=16)
    goals = [
        objectives.Reinforce(tsg.rewards.Length(2), kl_weight=0.1, num_samples=2),
        objectives.DirectPreference(),
        objectives.Adversarial(judge, warm_up=0),
        objectives.Adversarial(
            tsg.models.Discriminator.from_generator(model), estimator="softmax", warm_up=0
        ),
    ]
    trainer = tsg.Trainer(model, goals)
    assert trainer.reference.backbone.transformer is model.backbone.transformer
    before = flat_weights(model)
    trainer.compile(run_eagerly=True)
    choices = [tsg.ratings.Choice(*row, "a") for row in zip(*SHORT, strict=True)]
    logs = trainer.train_on_batch(choices, return_dict=True)
    assert np.isfinite([*logs.values()]).all() and logs["kl"] == pytest.approx(0, abs=1e-5)
    assert not np.array_equal(flat_weights(model), before)

    trainer.save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras")
    for ours, theirs in zip(trainer.weights, loaded.weights, strict=True):
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy())
    adapters = [
        weight.numpy().ravel() for x in loaded.reference.backbone.adapters for weight in x.weights
    ]
    np.testing.assert_array_equal(np.concatenate(adapters), before)


def test_replicas_and_micro_batches_take_the_step_of_one_whole_batch(two_replicas):
    steps = []
    for strategy, parts in ((tf.distribute.get_strategy(), 1), (two_replicas, 2)):
        with strategy.scope():
            model = load("llama")
            optimizer = FusedAdam(0.01, epsilon=0.1)
            model.compile(optimizer, micro_batches=parts, run_eagerly=parts == 1)
        before = flat_weights(model)
        model.fit(*PAIRS, batch_size=3, shuffle=False, verbose=0)
        assert model.optimizer.iterations.numpy() == 2
        steps.append(flat_weights(model) - before)
    assert np.abs(steps[0]).max() > 1e-3
    np.testing.assert_allclose(*steps, atol=1e-5)


def test_fused_adam_is_adam():
    found = []
    for kind in (keras.optimizers.Adam, FusedAdam):
        weight, optimizer = keras.Variable([1.0, -2.0]), kind(0.1, weight_decay=0.1)
        for _ in range(4):
            optimizer.apply([weight * weight], [weight])
        found.append(weight.numpy())
    np.testing.assert_allclose(*found, rtol=1e-5)


def test_the_large_softmax_has_the_plain_ones_gradient():
    rng = np.random.default_rng(0)
    hidden, table, bias = (
        tf.constant(rng.normal(size=x), tf.float32) for x in ((4, 3), (5000, 3), 5000)
    )
    targets, weights = tf.constant([7, 4999, 7, 2500]), tf.constant([1.0, -2, 3, 0.5])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([hidden, table])
        ours = large_softmax_log_likelihood(hidden, table, bias, targets) * weights
        logits = tf.matmul(hidden, table, transpose_b=True) + bias
        plain = tf.gather(tf.nn.log_softmax(logits), targets, batch_dims=1) * weights
    for each in (hidden, table):
        np.testing.assert_allclose(tape.gradient(ours, each), tape.gradient(plain, each), atol=1e-4)


def test_a_decoder_learns_plain_texts_and_conversations():
    model, conversations = load("llama", chat=False), [ANSWERS["conversation"]]
    model.compile(learning_rate=0.01, run_eagerly=True)
    for data in (TARGETS, conversations):
        before = model.log_prob(data).sum()
        model.fit(data, validation_data=data, verbose=0)
        assert model.log_prob(data).sum() > before
        assert model.preprocessor.chat == (data is conversations)


def test_a_new_head_on_an_encoder_learns_and_is_saved(tmp_path):
    classifier = tsg.models.TextClassifier.from_pretrained(FOLDER / "distilbert", ["x", "y"])
    classifier.compile(learning_rate=0.02)
    classifier.fit(SOURCES, list("xyyx"), epochs=150, verbose=0)
    classifier.save(tmp_path / "classifier.keras")
    assert tsg.models.load(tmp_path / "classifier.keras").classify(SOURCES) == list("xyyx")


def test_the_commands_take_a_checkpoint(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, lines in zip(("en", "fr"), SHORT, strict=True):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    train = "--lora 2 --chat --source en --target fr --epochs 1 --max-length 8 --out chat.keras"
    assert main(["train", "--from", str(FOLDER / "llama"), *train.split()]) == 0
    assert main(["export", "chat.keras", "hf", "--format", "transformers"]) == 0
    capsys.readouterr()
    assert main(["generate", "hf", "--chat", "--input", "en", "--max-length", "8"]) == 0
    assert capsys.readouterr().out.count("\n") == 3
    assert main(["generate", "chat.keras", "--no-chat", "--input", "en"]) == 2
    assert "--no-chat is for a model from the hub" in capsys.readouterr().err
    assert main(["train", "--from", "hf", "--width", "8", *train.split()]) == 2
    assert "--width is for a new model" in capsys.readouterr().err


def test_a_long_prompt_keeps_its_end_and_a_long_source_its_special_tokens():
    long = "the dog " * 60 + "runs"
    for name, kept in (("gpt2", slice(-90, None)), ("bart", slice(63))):
        model = shared(name)
        with pytest.warns(tsg.InputWarning, match=f"cut to {model.max_source_length} tokens"):
            ids = model.preprocessor.encode_sources([long]).padded(np.arange(1))[0]
        (whole,) = model.source_tokenizer.checkpoint_ids([long])
        expected = whole[kept] + ([] if name == "gpt2" else whole[-1:])
        assert model.backbone.id_map.theirs(ids).tolist() == expected


def test_a_reward_model_on_an_encoder_fits_the_scores_and_leaves_the_embeddings(tmp_path):
    model = tsg.models.RewardModel.from_pretrained(FOLDER / "bert")
    table = model.backbone.transformer.embedding.weight.numpy()
    ratings = [tsg.ratings.Scored(*row) for row in zip(*SHORT, (0, 10, 100), strict=True)]
    model.compile(learning_rate=0.02)
    with pytest.warns(tsg.InputWarning, match="too few ratings to show"):
        model.fit(ratings, epochs=150, verbose=0)
    expected = scipy.special.expit(scipy.stats.zscore([0, 10, 100]))
    np.testing.assert_allclose(model.score(*SHORT), expected, atol=0.02)
    np.testing.assert_array_equal(model.backbone.transformer.embedding.weight.numpy(), table)
    model.save(tmp_path / "reward.keras")
    again = tsg.models.load(tmp_path / "reward.keras")
    np.testing.assert_array_equal(flat_weights(again), flat_weights(model))


@pytest.mark.parametrize("as_choices", [False, True])
def test_a_reward_model_on_an_encoder_knows_its_taste_before_a_step_but_only_once(as_choices):
    words = " ".join(SOURCES).split()
    texts = [" ".join(np.random.default_rng(seed).choice(words, 3)) for seed in range(300)]
    prompts, others = texts[:150], texts[150:]
    if as_choices:
        ratings = [tsg.ratings.Choice(x, x, y) for x, y in zip(prompts, others, strict=True)]
    else:
        ratings = [tsg.ratings.Scored(x, x, 5) for x in prompts]
        ratings += [tsg.ratings.Scored(x, y, 1) for x, y in zip(prompts, others, strict=True)]
    model = tsg.models.RewardModel.from_pretrained(FOLDER / "bert")
    model.compile(keras.optimizers.SGD(1e-12), run_eagerly=True)
    model.fit(ratings, epochs=1, batch_size=300, verbose=0)
    assert model.held_out_agreement.value > 0.9
    scores = model.score(prompts * 2, texts)
    assert scores.mean() == pytest.approx(0.5, abs=0.05)

    model.fit(ratings[::2] + ratings[-1:], epochs=1, batch_size=300, validation_data=ratings)
    np.testing.assert_allclose(model.score(prompts * 2, texts), scores, atol=1e-5)


@pytest.mark.parametrize("conditional", [False, True])
def test_scores_and_choices_share_a_batch_on_an_encoder(conditional):
    model = tsg.models.RewardModel.from_pretrained(FOLDER / "bert", conditional=conditional)
    prompts, (first, second, third) = SHORT
    ratings = [
        tsg.ratings.Scored(prompts[0], first, 1),
        tsg.ratings.Choice(prompts[1], second, third),
        tsg.ratings.Scored(prompts[2], third, 5),
    ]
    scores = model.score([*prompts, prompts[1]], [first, second, third, third])
    low, chosen, high, rejected = scipy.special.logit(scores)
    of_the_choice = np.logaddexp(0, rejected - chosen) + 0.01 * (chosen + rejected) ** 2
    expected = ((low + 1) ** 2 + (high - 1) ** 2 + of_the_choice) / 3
    model.compile()
    assert model.evaluate(ratings, verbose=0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")
def test_a_base_model_is_tuned_on_plain_texts_against_an_encoder_with_lora():
    settings = {"adversarial": True, "encoder": FOLDER / "distilbert", "lora": 1, "epochs": 1}
    result = tsg.recipes.tune(FOLDER / "gpt2", targets=TARGETS, verbose=0, **settings)
    assert "discriminator_accuracy" in result.history
    values = result.values()
    assert "greedy_words" not in values["after"]
    assert values["after"]["perplexity"] != values["before"]["perplexity"]


def test_the_alarms_draw_plain_texts_afresh_and_do_not_go_on_from_them(monkeypatch):
    model, prompts = load("gpt2", max_length=6), []
    monkeypatch.setattr(model, "generate", lambda texts, **_: prompts.extend(texts) or ["a", "b"])
    model.compile(run_eagerly=True)
    texts = tsg.text.read_table(
        [{"completion": text} for text in SHORT[0]], target_column="completion"
    )
    model.fit(texts, epochs=1, callbacks=[tsg.callbacks.Alarms()], verbose=0)
    assert set(prompts) == {""}


def test_one_huge_unit_of_a_pretrained_decoder_does_not_drown_a_scorer(monkeypatch):
    scorer = tsg.models.Discriminator.from_generator(shared("gpt2"), conditional=False)
    decode, outlier = scorer.backbone.decode, 300 * tf.one_hot(0, scorer.backbone.width)
    monkeypatch.setattr(scorer.backbone, "decode", lambda *x, **y: decode(*x, **y) + outlier)
    scorer.head.assign(np.full(scorer.head.shape, 0.1 / scorer.backbone.width))
    assert np.abs(scorer.token_scores(None, tf.constant([[5, 6, 7]]))).max() < 0.2


def test_a_batch_of_short_prompts_is_sized_by_its_samples():
    sizes = []
    objective = objectives.GRPO(lambda x: sizes.append(len(x)) or np.arange(len(x)), max_length=1)
    trainer = tsg.Trainer(load("gpt2", lora_rank=1), [objective])
    trainer.compile(run_eagerly=True)
    trainer.evaluate(["a"] * 9)
    assert sizes == [32, 4]


def test_a_base_model_needs_no_prompts_for_its_curve():
    systems = {"base": load("gpt2", max_length=4)}
    curves = tsg.evaluation.quality_diversity(systems, TARGETS, temperatures=[1], count=4)
    assert [point.temperature for point in curves.points["base"]] == [1]
