"""A tiny model of every kind that trains, with its data and with no dropout."""

import keras
import numpy as np
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import flat_weights, tiny_model
from tfseqgen import objectives

SOURCES, TARGETS = ["a", "b b", "a b", "b a"], ["b a", "a", "b b", "a a"]
PAIRS = SOURCES, TARGETS
TINY = {"width": 8, "heads": 2, "decoder_depth": 1, "dropout": 0.0}


def words():
    return tsg.text.WordTokenizer(["a", "b"], split_punctuation=False)


def seq2seq():
    return tiny_model(dropout=0.0), PAIRS


def recurrent_language_model():
    return tiny_model(tsg.models.LanguageModel, architecture="recurrent", dropout=0.0), [TARGETS]


def classifier():
    return tsg.models.TextClassifier(words(), 2, width=4, buckets=7), (SOURCES, [0, 1, 1, 0])


def reward_model():
    ratings = [tsg.ratings.Scored(*row) for row in zip(*PAIRS, [1, 2, 3], strict=False)]
    return tsg.models.RewardModel(words(), **TINY), [[*ratings, tsg.ratings.Choice("a", "b", "a")]]


def word_aligner():
    return tsg.models.WordAligner(words(), words(), width=4), PAIRS


def embed_align():
    return tsg.models.EmbedAlign(words(), words(), latent_dim=3, width=4, annealing_steps=3), PAIRS


def skip_gram(**settings):
    settings = {"latent_dim": 3, "width": 4, "decoder": "softmax", **settings}
    model = tsg.models.BayesianSkipGram(words(), **settings)
    return model, [["a b a", "b b", "a b b a b"]]


def by_reward_and_discriminator():
    goals = [
        objectives.Reinforce(tsg.rewards.Length(1), baseline="moving_average", kl_target=1),
        objectives.Adversarial(
            tsg.models.Discriminator(words(), words(), **TINY),
            warm_up=0,
            optimizer=keras.optimizers.SGD(0.1, momentum=0.5),
        ),
    ]
    return tsg.Trainer(tiny_model(dropout=0.0), goals, seed=0), PAIRS


def by_choices():
    goals = [objectives.DirectPreference(), objectives.MaximumLikelihood()]
    choices = [tsg.ratings.Choice(*row, "b") for row in zip(*PAIRS, strict=True)]
    return tsg.Trainer(tiny_model(tsg.models.LanguageModel, dropout=0.0), goals), [choices]


def without_pairs():
    model = tiny_model(dropout=0.0, domains=["x", "y"], copy=True)
    goals = [
        objectives.BackTranslation(),
        objectives.Reconstruction(num_samples=2),
        objectives.EncoderAdversary(width=4),
    ]
    return tsg.Trainer(model, goals), [{"x": SOURCES, "y": TARGETS}]


def trained(case, strategy=None, *, eagerly=True):
    """The change in the weights over two steps, of 3 rows and of 1, and the logs."""
    keras.utils.set_random_seed(0)
    with (strategy or tf.distribute.get_strategy()).scope():
        model, data = case()
        is_usual = case in (word_aligner, classifier)  # These bring SparseAdam and Muon.
        model.compile(None if is_usual else keras.optimizers.SGD(0.1), run_eagerly=eagerly)
    before = flat_weights(model)
    size = {} if isinstance(model, tsg.models.BayesianSkipGram) else {"batch_size": 3}
    held_out = {"validation_data": data[0]} if case is reward_model else {}
    logs = model.fit(*data, epochs=1, verbose=0, **size, **held_out).history
    steps = flat_weights(model) - before
    assert np.abs(steps).max() > 1e-3
    return steps, {name: values[0] for name, values in logs.items()}
