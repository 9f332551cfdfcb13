import itertools

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.networks.context_encoders import ENCODERS, MeanEncoder

SENTENCES = ["a b", "c", "b c a a zzz"]


def tiny(**settings):
    source, target = tsg.text.WordTokenizer(list("abc")), tsg.text.WordTokenizer(list("xy"))
    return tsg.models.EmbedAlign(source, target, latent_dim=3, width=4, **settings)


def without_noise(model):
    model.to_gaussian.to_scale.bias.assign(tf.fill([3], -30.0))
    for head in (model.source_head, model.target_head):
        head.vectors.table.assign(40 * head.vectors.table)
    model.embedding.table.assign(10 * model.embedding.table)
    return model


def test_the_elbos_terms_equal_their_sums_written_out():
    model = without_noise(tiny(encoder="mean"))
    x, y = [1, 4, 6], [5, 4, 5]
    loc, scale = (each.numpy()[0] for each in model(tf.constant([x])))
    p_x, p_y = (
        scipy.special.softmax(loc @ head.vectors.table.numpy().T + head.biases.numpy(), axis=1)
        for head in (model.source_head, model.target_head)
    )
    alignments = itertools.product(range(len(x)), repeat=len(y))
    marginal = sum(np.prod(p_y[list(each), y] / len(x)) for each in alignments)
    kl = np.sum((loc**2 + scale**2 - 1) / 2 - np.log(scale))
    expected = [np.log(p_x[range(len(x)), x]).sum(), np.log(marginal), kl]
    for padding in ([], [0, 0]):
        terms = model.elbo_terms(tf.constant([x + padding]), tf.constant([y + padding]))
        np.testing.assert_allclose(np.ravel(terms), expected, atol=0.02)  # The least scale is 1e-3.


@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_encoder_ignores_padding_and_trains(encoder):
    model = tiny(encoder=encoder)
    model.compile(run_eagerly=True)
    logs = model.fit(SENTENCES, ["x y", "y", "x"], epochs=2, verbose=0).history
    terms = [logs[x][-1] for x in ("source_log_likelihood", "target_log_likelihood", "kl")]
    assert logs["elbo"][-1] == pytest.approx(terms[0] + terms[1] - terms[2])
    together, alone = model.posterior(SENTENCES, [0, 0, 1]), model.posterior(SENTENCES[:1], [0])
    assert (together.batch_shape, together.event_shape) == ([3], [3])
    np.testing.assert_allclose(together.mean()[:1], alone.mean(), atol=1e-6)
    same_word = model.posterior(SENTENCES, [1, 0, 0]).mean()
    assert np.allclose(same_word[0], same_word[2]) == (encoder == "embedding")


def test_the_mean_of_no_other_words_is_zero():
    vectors = tf.constant([[[1.0], [2], [6]], [[5], [9], [9]]])
    found = MeanEncoder(1)(vectors, tf.constant([[True] * 3, [True, False, False]])).numpy()
    assert (found[0, :, 1].tolist(), found[1, 0].tolist()) == ([4, 3.5, 1.5], [5, 0])


def test_the_kl_weight_is_annealed():
    model = tiny(kl_weight=0.5, annealing_steps=2)
    model.compile(run_eagerly=True)
    logs = model.fit(["a b"], ["x"], epochs=3, verbose=0).history
    weights = 1 + (np.array(logs["loss"]) + logs["elbo"]) / logs["kl"]
    np.testing.assert_allclose(weights, [0.25, 0.5, 0.5], atol=1e-3)


def test_stop_words_are_read_as_unknown():
    model = tiny(stop_words=["a"])
    means = model.posterior(["a", "zzz", "b"], [0] * 3).mean().numpy()
    assert (means[0] == means[1]).all() and (means[0] != means[2]).any()
    assert model.rank_substitutes("b c", 0, ["a", "c"])[-1] == ("a", -np.inf)


@pytest.mark.parametrize("encoder", ["window", "bilstm"])
def test_a_context_encoder_chooses_the_substitute_that_fits(encoder, monkeypatch):
    sources = ["row boat", "row ship", "fly jet", "fly plane", "row craft", "fly craft"] * 50
    targets = ["bateau" if "row" in source else "avion" for source in sources]
    keras.utils.set_random_seed(0)
    tokenizers = map(tsg.text.WordTokenizer.from_texts, (sources, targets))
    model = tsg.models.EmbedAlign(*tokenizers, encoder=encoder, latent_dim=8, width=16)
    model.compile()
    model.fit(sources, targets, epochs=8, batch_size=20, verbose=0)
    # The ranking runs the encoder six times, and tracing that costs more than two calls do.
    monkeypatch.setattr(model, "_graph", lambda method, *_: method)
    for verb, best in (("row", "boat"), ("fly", "jet")):
        assert model.rank_substitutes(f"{verb} craft", 1, ["boat", "jet"])[0][0] == best
    # The gap and the neighbours can decide alone.
    monkeypatch.setattr("tfseqgen.alignment.substitutes._COSINE_WEIGHT", 0.0)
    monkeypatch.setattr("tfseqgen.alignment.substitutes._round_trip", lambda *_: 0.0)
    for verb, best in (("row", "boat"), ("fly", "jet")):
        assert model.rank_substitutes(f"{verb} craft", 1, ["boat", "jet"])[0][0] == best


def test_a_substitute_scores_by_a_round_trip_through_the_translations(monkeypatch):
    monkeypatch.setattr("tfseqgen.alignment.substitutes._COSINE_WEIGHT", 0.0)
    model = without_noise(tiny())
    head = model.target_head
    locs = model.posterior(["a", "b"], [0, 0]).mean().numpy()
    a, b = scipy.special.softmax(locs @ head.vectors.table.numpy().T + head.biases.numpy(), axis=1)
    scores = dict(model.rank_substitutes("c a", 1, ["a", "b"]))
    ranks = np.arange(1, len(a) + 1)
    expected = {word: np.log(a @ (np.sqrt(x) * ranks)) for word, x in (("a", a), ("b", b))}
    assert scores == pytest.approx(expected, abs=1e-4)
    monkeypatch.undo()
    with_cosine = dict(without_noise(tiny()).rank_substitutes("c a", 1, ["a", "b"]))
    assert with_cosine["a"] > with_cosine["b"]
