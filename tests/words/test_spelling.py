import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.words import spelling


def test_an_unseen_word_lies_by_those_that_it_is_spelled_like(skip_gram):
    for unseen, seen in {
        "mortgages": "mortgage",
        "Pitchers": "pitcher",
        "sunshin": "sunshine",
    }.items():
        assert not skip_gram.knows([unseen])[0]
        assert seen in dict(skip_gram.most_similar(unseen, top_k=5))


@pytest.mark.parametrize("word", ["rivers", "北京", "x", "near", "!" * 10_000])
def test_its_prior_is_wider_than_any_learned_words(skip_gram, word):
    learned = [skip_gram.tokenizer.vocabulary[x] for x in skip_gram.known_ids()]
    prior = skip_gram.prior([word])
    assert np.min(prior.stddev()) > np.max(skip_gram.prior(learned).stddev())
    assert np.isfinite(prior.mean()).all()


def test_its_posterior_is_a_change_of_its_own_prior(skip_gram):
    words = ["mortgages", "pitchers"]
    posteriors = skip_gram.posterior([f"the {x} of water" for x in words], [1, 1])
    priors = skip_gram.prior(words)
    np.testing.assert_allclose(*(posteriors.mean() - priors.mean()), atol=1e-5)
    assert not np.allclose(*priors.mean(), atol=0.01)


def test_spellings_follow_further_training_and_are_the_same_after_saving(tmp_path):
    texts = tsg.datasets.topics(100)
    model = tsg.models.BayesianSkipGram.for_corpus(texts, latent_dim=4)
    model.compile()
    means = []
    for _ in range(2):
        model.fit(texts, epochs=1, verbose=0)
        means.append(model.prior(["rivers"]).mean())
    model.save(tmp_path / "words.keras")
    assert not np.allclose(*means)
    loaded = tsg.models.load(tmp_path / "words.keras")
    np.testing.assert_allclose(loaded.prior(["rivers"]).mean(), means[1], atol=1e-6)


def test_the_regression_is_ridge(monkeypatch):
    monkeypatch.setattr(spelling, "_ITERATIONS", 200)
    generator = np.random.default_rng(0)
    design = (generator.random((20, 30)) < 0.2).astype(np.float32)
    targets = generator.normal(size=(20, 3)).astype(np.float32)
    gram = design.T @ design + spelling._PENALTY * np.eye(30)
    found = spelling._ridge(scipy.sparse.csr_array(design), targets)
    np.testing.assert_allclose(found, np.linalg.solve(gram, design.T @ targets), atol=1e-3)


def test_ngrams_are_of_characters_and_not_of_bytes():
    counts = spelling._ngram_hashes(tf.constant(["abc", "äж京"])).row_lengths()
    assert counts.numpy().tolist() == [4 + 3 + 2 + 1] * 2
