import gzip

import keras
import numpy as np
import pytest
import scipy.spatial
import scipy.special
import scipy.stats
import tensorflow as tf

import tfseqgen as tsg
from tests.serving import serve
from tfseqgen.words.batch_parts import in_two
from tfseqgen.words.id_stream import SkipGramBatches
from tfseqgen.words.word_order import words_beside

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
    return normalized(scipy.stats.norm(loc, scale).logpdf(z[:, None]))


def log_order(model, z, place):
    """log P(c | z) [points, words] at one of the places -2, -1, 1 and 2, written out."""
    vectors = model.order.vectors.table.numpy()[[-2, -1, 1, 2].index(place) :: 4]
    return normalized(z[:, None] * (vectors @ model.order.projection.numpy()[0]))


def normalized(scores):
    with np.errstate(divide="ignore"):
        return scipy.special.log_softmax(scores + np.log([0, 0, 0, 0, 3, 2, 1]), 1)


@pytest.mark.parametrize("settings", [{"decoder": "softmax"}, {"word_order": False}, {}])
def test_the_elbo_is_the_equation_and_lies_below_the_exact_likelihood(settings):
    model = tiny(**settings)
    z, step = np.linspace(-10, 10, 4001, retstep=True)
    log_contexts = log_decoder(model, z)[:, [4, 6]].sum(axis=1)
    if model.word_order:
        log_contexts += log_order(model, z, -1)[:, 4] + log_order(model, z, 1)[:, 6]
    prior, posterior = (
        each.prob(z[:, None].astype("f")).numpy() * step
        for each in (model.prior(["b"]), model.posterior(["a b c"], [1]))
    )
    reconstruction, kl = mean_terms(model)
    assert reconstruction == pytest.approx(posterior @ log_contexts, abs=0.02)
    assert reconstruction - kl < np.log(prior @ np.exp(log_contexts))


def test_each_place_has_its_own_decoder_and_a_sampled_normaliser_near_the_full_one(monkeypatch):
    monkeypatch.setattr("tfseqgen.words.word_order._DRAWS", 20_000)
    model, z, beside = tiny(), np.float32([[0.7]]), tf.constant([[6, 4, 5, 0]])
    expected = [log_order(model, z[0], x)[0, y] for x, y in ((-2, 6), (-1, 4), (1, 5))] + [0]
    np.testing.assert_allclose(model.order.log_probs(z, beside)[0], expected, atol=1e-5)
    fits = model.order.fits(z, beside[0])[0] + np.log([1 / 6, 3 / 6, 2 / 6, 1])
    np.testing.assert_allclose(fits, expected, atol=1e-5)
    sampled = model.order.log_probs(z, beside, training=True)
    np.testing.assert_allclose(sampled[0], expected, atol=0.02)


def test_the_words_beside_a_word_are_those_from_before_the_subsampling():
    model = tiny()
    keep = np.array([0, 0, 0, 0, 0, 1, 1])  # No "a" is kept.
    batches = SkipGramBatches(model.read_examples(["b a c a", "c b"]), keep, 99, (-2, -1, 1, 2))
    batch = batches.take(*batches.plan())
    assert batch["ids"].tolist() == [5, 6, 6, 5]
    assert batch["beside"].tolist() == [[0, 0, 4, 6], [5, 4, 4, 0], [0, 0, 5, 0], [0, 6, 0, 0]]
    whole = words_beside(tf.constant([[5, 4, 6, 4, 6, 5]]), tf.constant([[1, 1, 1, 1, 2, 2]]))
    assert whole.numpy()[0, [0, 2, 4, 5]].tolist() == batch["beside"].tolist()


@pytest.mark.parametrize("lines", [[1, 1, 1, 2, 2, 3, 3], [1] * 7, []])
def test_parting_a_batch_loses_no_word_and_no_neighbour(lines):
    lines = tf.constant(lines, tf.int32)
    ids = tf.constant(np.resize(IDS, len(lines)))
    parts = in_two({"ids": ids, "lines": lines}, 0.25)
    first, second = ([x[: part.words].numpy() for x in part[:2]] for part in parts)
    np.testing.assert_array_equal(np.concatenate([first, second], axis=1), [ids, lines])
    assert not set(first[1]) & set(second[1]) and len(first[0]) >= len(lines) / 4


def test_evaluation_scores_every_word_by_the_elbo():
    model = tiny(kl_weight=1.0, taper=False)
    model.compile()
    logs = model.evaluate(["a b c a", "c b"] * 8, return_dict=True)
    assert logs["loss"] == pytest.approx(-logs["elbo"], rel=1e-5)


def test_the_published_form_is_one_setting_and_yields_to_others():
    make = tsg.models.BayesianSkipGram.for_corpus
    model = make(["a b"] * 5, published=True, decoder="gaussian")
    assert (model.tied, model.kl_weight, model.posterior_share) == (True, 1, 1)
    assert (model.decoder, model.word_order, model.latent_dim) == ("gaussian", False, 100)


def test_the_encoder_reads_which_word_is_on_which_side_within_a_line():
    def means(model):
        return model.posterior(["a b c", "c b a"], [1, 1]).mean().numpy()

    assert np.ptp(means(tiny())) > 1e-3 and np.ptp(means(tiny(word_order=False))) < 1e-6
    model, lines = tiny(), tf.constant([1, 2, 3])
    apart = [model.elbo_terms(tf.constant(x), lines).kl[1] for x in ([4, 5, 6], [6, 5, 4])]
    assert apart[0] == apart[1]


def test_the_broader_word_is_commoner_and_nearer_the_origin():
    model = tiny()
    model.words.priors.locs.table.assign([[1.0]] * 6 + [[0.2]])
    a, b, c = model.breadth(["a", "b", "c"])
    assert c > a > b


@pytest.mark.parametrize(("decoder", "samples"), [("css", 4), ("gaussian", 3000)])
def test_a_sampled_normaliser_approaches_the_full_one(decoder, samples):
    model = tiny(decoder=decoder, num_samples=samples, word_order=False)
    assert mean_terms(model, training=True) == pytest.approx(mean_terms(model), abs=0.03)


@pytest.mark.parametrize("variance", ["spherical", "diagonal"])
def test_the_kl_equals_its_monte_carlo_estimate(variance):
    model = tiny(latent_dim=3, variance=variance)
    prior, posterior = model.prior(["b"]), model.posterior(["a b c"], [1])
    z = posterior.sample(200_000, seed=(0, 1))
    estimate = np.mean(posterior.log_prob(z) - prior.log_prob(z))
    kl = model.elbo_terms(tf.constant(IDS), tf.ones(3, tf.int32)).kl[1]
    assert float(kl) == pytest.approx(estimate, abs=0.01, rel=0.002) and estimate > 0.1


@pytest.mark.parametrize("margin", [None, 0.5])
def test_the_hinge_and_the_jensen_form_compare_two_kls(margin):
    model = tiny(decoder="hinge", margin=margin, tied=True, latent_dim=3, word_order=False)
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


def test_similarity_reads_the_vectors_and_entailment_the_priors(skip_gram, tmp_path):
    other, score = skip_gram.most_similar("river", metric="kl")[0]
    assert skip_gram.entailment(["river"], [other])[0] == pytest.approx(score, abs=1e-4)
    other, score = skip_gram.most_similar("river")[0]
    first, second = skip_gram.vectors(["river", other])
    assert score == pytest.approx(1 - scipy.spatial.distance.cosine(first, second), abs=1e-5)
    skip_gram.save_vectors(tmp_path / "words.txt")
    skip_gram.save_vectors(tmp_path / "words.gz")
    assert (
        gzip.decompress((tmp_path / "words.gz").read_bytes())
        == (tmp_path / "words.txt").read_bytes()
    )
    with pytest.raises(tsg.InputError, match="any of this one's characters"):
        skip_gram.most_similar("ошибка")
    rows = dict(x.split(" ", 1) for x in (tmp_path / "words.txt").read_text().splitlines())
    np.testing.assert_allclose(np.array(rows["river"].split(), float), first, atol=1e-5)


def test_padding_changes_nothing_and_one_word_is_a_sentence(skip_gram):
    together, alone = skip_gram.posterior(["bank", RIVER]), skip_gram.posterior(["bank"], [0])
    np.testing.assert_allclose(together.mean()[0, 0], alone.mean()[0], atol=1e-5)
    assert np.isfinite(together.stddev()).all() and np.min(together.stddev()) > 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.prior(["bank", "river bank"]), "one word, and not for 'river bank'"),
        (lambda model: model.breadth(["near"]), "does not know the word 'near'"),
        (lambda model: tiny(spelling=False).prior(["a", "zzz"]), "does not know the word 'zzz'"),
        (lambda model: tiny(posterior_share=2), "posterior_share must be at most 1"),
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
        (tmp_path / "words", "serving_default", {"text": [RIVER, "", "rivers"]}),
        (tmp_path / "words", "prior", {"text": ["bank loans"]}),
    )
    expected = skip_gram.posterior([RIVER, "", "rivers"])
    assert posterior["length"] == [8, 0, 1]
    np.testing.assert_allclose(posterior["loc"], expected.mean(), atol=1e-5)
    np.testing.assert_allclose(posterior["scale"], expected.stddev(), atol=1e-5)
    np.testing.assert_allclose(
        prior["loc"][0], skip_gram.prior(["bank", "loans"]).mean(), atol=1e-6
    )


@pytest.mark.parametrize("in_context", [False, True])
def test_the_layer_trains_and_saves_inside_a_users_model(skip_gram, in_context, tmp_path):
    layer = skip_gram.embedding_layer(in_context=in_context, trainable=in_context)
    texts, before = tf.constant([RIVER, "banks"]), skip_gram.prior(["bank"]).mean()
    expected = skip_gram.posterior([RIVER], [4]).mean() if in_context else before
    np.testing.assert_allclose(layer(texts)[0, 4], expected[0], atol=1e-5)
    unseen = skip_gram.posterior(["a rivers"], [1]) if in_context else skip_gram.prior(["rivers"])
    np.testing.assert_allclose(layer(tf.constant(["a rivers"]))[:, 1], unseen.mean(), atol=1e-5)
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
