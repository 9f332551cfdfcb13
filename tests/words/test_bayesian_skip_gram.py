import keras
import numpy as np
import pytest
import scipy.spatial
import scipy.special
import scipy.stats
import tensorflow as tf

import tfseqgen as tsg
from tests.serving import serve

RIVER, MONEY = "a boat near the bank of the river", "a loan from the bank with interest"
IDS = np.array([4, 5, 6], np.int32)
COPIES = 200
BATCHES = 100


def tiny(**settings):
    """Three words in one dimension, with random weights."""
    settings = {"latent_dim": 1, "window_radius": 2, "subsampling": None, **settings}
    model = tsg.models.BayesianSkipGram(tsg.text.WordTokenizer(["a", "b", "c"]), **settings)
    model.make_batches(model.read_examples(["a a a b b c"]), 4000, None, training=True)
    generator = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(generator.normal(0, 0.4, weight.shape))
    return model


def mean_terms(model, training=False):
    """For the "b" of "a b c", over many samples: in batches, whose logits fit in the cache."""
    ids, lines = np.tile(IDS, COPIES), np.repeat(np.arange(1, COPIES + 1, dtype=np.int32), 3)

    @tf.function(autograph=False)
    def sums():
        terms = model.elbo_terms(tf.constant(ids), tf.constant(lines), training=training)
        return [tf.reduce_sum(each[1::3]) for each in terms]

    return (np.mean([sums() for _ in range(BATCHES)], axis=0, dtype=float) / COPIES).tolist()


def log_decoder(model, z):
    """log P(c | z) [points, words], written out."""
    ids = tf.range(model.tokenizer.vocabulary_size)
    if model.decoder in ("softmax", "css"):
        vectors, biases = (x.numpy() for x in model.contexts.head.rows(ids))
        return scipy.special.log_softmax(z[:, None] * vectors[:, 0] + biases, axis=1)
    loc, scale = (x.numpy()[:, 0] for x in model.contexts.table(ids))
    with np.errstate(divide="ignore"):
        log_shares = np.log([0, 0, 0, 0, 3 / 6, 2 / 6, 1 / 6])
    return scipy.special.log_softmax(
        scipy.stats.norm(loc, scale).logpdf(z[:, None]) + log_shares, 1
    )


@pytest.mark.parametrize("decoder", ["softmax", "gaussian"])
def test_the_elbo_is_the_equation_and_lies_below_the_exact_likelihood(decoder):
    model = tiny(decoder=decoder)
    z, step = np.linspace(-10, 10, 4001, retstep=True)
    log_contexts = log_decoder(model, z)[:, [4, 6]].sum(axis=1)
    prior, posterior = (
        each.prob(z[:, None].astype("f")).numpy() * step
        for each in (model.prior(["b"]), model.posterior(["a b c"], [1]))
    )
    reconstruction, kl = mean_terms(model)
    assert reconstruction == pytest.approx(posterior @ log_contexts, abs=0.02)
    assert reconstruction - kl < np.log(prior @ np.exp(log_contexts))


@pytest.mark.parametrize("lines", [[1, 1, 1, 2, 2, 3, 3], [1] * 7, []])
def test_halving_a_batch_loses_no_word_and_no_neighbour(lines):
    model = tiny(latent_dim=4)
    lines = tf.constant(lines, tf.int32)
    ids = tf.constant(np.resize(IDS, len(lines)))
    halves, whole = model._terms_by_halves(ids, lines), model.elbo_terms(ids, lines)
    np.testing.assert_allclose(halves.kl, whole.kl, atol=1e-5)
    np.testing.assert_array_equal(halves.reconstruction != 0, whole.reconstruction != 0)


def test_the_broader_word_is_commoner_and_nearer_the_origin():
    model = tiny()
    model.words.priors.locs.table.assign([[1.0]] * 6 + [[0.2]])
    a, b, c = model.breadth(["a", "b", "c"])
    assert c > a > b


@pytest.mark.parametrize(("decoder", "samples"), [("css", 4), ("gaussian", 3000)])
def test_a_sampled_normaliser_approaches_the_full_one(decoder, samples):
    model = tiny(decoder=decoder, num_samples=samples)
    assert mean_terms(model, training=True) == pytest.approx(mean_terms(model), abs=0.03)


@pytest.mark.parametrize("variance", ["spherical", "diagonal"])
def test_the_kl_equals_its_monte_carlo_estimate(variance):
    model = tiny(latent_dim=3, variance=variance)
    prior, posterior = model.prior(["b"]), model.posterior(["a b c"], [1])
    z = posterior.sample(200_000, seed=(0, 1))
    estimate = np.mean(posterior.log_prob(z) - prior.log_prob(z))
    kl = model.elbo_terms(tf.constant(IDS), tf.ones(3, tf.int32)).kl[1]
    assert float(kl) == pytest.approx(estimate, abs=0.01) and estimate > 0.1


@pytest.mark.parametrize("margin", [None, 0.5])
def test_the_hinge_and_the_jensen_form_compare_two_kls(margin):
    model = tiny(decoder="hinge", margin=margin, tied=True, latent_dim=3)
    kls = model.posterior(["a b c"], [1]).kl_divergence(model.prior(["a", "b", "c"])).numpy()
    leads = kls - kls[[0, 2], None]
    terms = leads if margin is None else -np.maximum(0, margin - leads)
    assert mean_terms(model)[0] == pytest.approx(np.sum(terms @ [3 / 6, 2 / 6, 1 / 6]), abs=0.05)


@pytest.mark.parametrize("decoder", ["softmax", "css", "hinge"])
def test_the_other_decoders_learn_too(decoder):
    texts = tsg.datasets.topics(800)
    model = tsg.models.BayesianSkipGram.for_corpus(
        texts, latent_dim=8, decoder=decoder, variance="diagonal", window_radius=2
    )
    model.compile()
    logs = model.fit(texts, epochs=6, verbose=0).history
    assert ("elbo" in logs) == (decoder != "hinge") and logs["loss"][-1] < logs["loss"][0]
    assert model.rank_substitutes("shore", 0, ["loan", "owl", "river"])[0][0] == "river"


def test_a_word_has_other_neighbours_in_another_sentence(skip_gram):
    river, money = (
        dict(skip_gram.most_similar_in_context(each, 4, top_k=100)) for each in (RIVER, MONEY)
    )
    assert (river["shore"] - river["lender"]) - (money["shore"] - money["lender"]) > 0.1
    for sentence, best in ((RIVER, "shore"), (MONEY, "lender")):
        for asked in (sentence, sentence.replace("bank", "zzz")):
            ranking = skip_gram.rank_substitutes(asked, 4, ["unheard", "shore", "lender"])
            assert (ranking[0][0], ranking[2]) == (best, ("unheard", -np.inf))


def test_similarity_and_entailment_read_the_priors(skip_gram):
    other, score = skip_gram.most_similar("river", metric="kl")[0]
    assert skip_gram.entailment(["river"], [other])[0] == pytest.approx(score, abs=1e-4)
    other, score = skip_gram.most_similar("river")[0]
    first, second = skip_gram.prior(["river", other]).mean().numpy()
    assert score == pytest.approx(1 - scipy.spatial.distance.cosine(first, second), abs=1e-5)


def test_padding_changes_nothing_and_one_word_is_a_sentence(skip_gram):
    together, alone = skip_gram.posterior(["bank", RIVER]), skip_gram.posterior(["bank"], [0])
    np.testing.assert_allclose(together.mean()[0, 0], alone.mean()[0], atol=1e-5)
    assert np.isfinite(together.stddev()).all() and np.min(together.stddev()) > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.prior(["bank", "zzz"]), "'zzz'"),
        (lambda model: model.most_similar("near"), "'near'"),
        (lambda model: model.fit(["bank", "river"]), "no line has two words"),
        (lambda model: model.posterior(["a bank"], [2]), "position 2 is outside"),
        (lambda model: model.rank_substitutes("a bank", -1, ["a"]), "position -1 is outside"),
        (lambda model: model.for_corpus(["a b a"]), "no token occurs 5 times"),
        (lambda model: model.evaluate(["zzz near"]), "no word of the vocabulary"),
    ],
)
def test_mistakes_are_named(skip_gram, call, message):
    with pytest.raises(tsg.InputError, match=message):
        call(skip_gram)


@pytest.mark.parametrize("tied", [False, True])
def test_it_saves_whole(tied, tmp_path):
    model = tiny(tied=tied, latent_dim=3)
    model.save(tmp_path / "words.keras")
    loaded = keras.saving.load_model(tmp_path / "words.keras")
    assert loaded.get_config() == model.get_config()
    for ours, theirs in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_the_export_needs_tensorflow_alone(skip_gram, tmp_path):
    skip_gram.export(tmp_path / "words")
    posterior, prior = serve(
        (tmp_path / "words", "serving_default", {"text": [RIVER, "", "zzz"]}),
        (tmp_path / "words", "prior", {"text": ["bank"]}),
    )
    expected = skip_gram.posterior([RIVER, "", "zzz"])
    assert posterior["length"] == [8, 0, 1]
    np.testing.assert_allclose(posterior["loc"], expected.mean(), atol=1e-5)
    np.testing.assert_allclose(posterior["scale"], expected.stddev(), atol=1e-5)
    np.testing.assert_allclose(prior["loc"][0], skip_gram.prior(["bank"]).mean(), atol=1e-6)


@pytest.mark.parametrize("in_context", [False, True])
def test_the_layer_trains_and_saves_inside_a_users_model(skip_gram, in_context, tmp_path):
    layer = skip_gram.embedding_layer(in_context=in_context, trainable=in_context)
    texts, before = tf.constant([RIVER, "bank"]), skip_gram.prior(["bank"]).mean()
    expected = skip_gram.posterior([RIVER], [4]).mean() if in_context else before
    np.testing.assert_allclose(layer(texts)[0, 4], expected[0], atol=1e-5)
    pooling = keras.layers.GlobalAveragePooling1D()
    model = keras.Sequential(
        [keras.Input((), dtype="string"), layer, pooling, keras.layers.Dense(1)]
    )
    np.testing.assert_allclose(model(texts)[1], model(texts[1:])[0], atol=1e-5)
    model.compile("adam", "mse", run_eagerly=True)
    model.train_on_batch(texts, np.ones(2))
    assert np.allclose(layer(texts)[0, 4], expected[0], atol=1e-5) != in_context
    np.testing.assert_array_equal(skip_gram.prior(["bank"]).mean(), before)
    model.save(tmp_path / "mine.keras")
    loaded = keras.saving.load_model(tmp_path / "mine.keras")
    np.testing.assert_allclose(loaded(texts), model(texts))
    assert bool(loaded.layers[0].trainable_weights) == in_context
