from pathlib import Path

import numpy as np
import pytest

import tfseqgen as tsg
from tfseqgen.alignment.word_states import WordStates, learn_projection
from tfseqgen.ops.vectors import unit_length

FILES = Path(__file__).parents[1] / "pretrained" / "files"
TEXT = "the black dog sees a cat"


@pytest.fixture(scope="module")
def model():
    pairs = tsg.datasets.phrases(40)
    model = tsg.models.EncoderAligner.for_corpus(*pairs, encoder=FILES / "bert", width=8)
    model.compile()
    model.fit(*pairs, epochs=1, verbose=0)
    return model


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm_roberta"])
def test_the_states_of_words_are_those_of_their_sentence(family):
    encoder = tsg.models.TextEncoder.from_pretrained(FILES / family)
    (found,) = WordStates(encoder.backbone, encoder.tokenizer, 1)([TEXT.split()])
    (whole,) = encoder.token_states([f" {TEXT}"], layer=1)
    np.testing.assert_allclose(found.tokens, whole[1:-1], atol=1e-5)
    assert (len(found.counts), found.counts.sum()) == (6, len(whole) - 2)


def test_the_encoder_links_words_that_the_corpus_never_had(model):
    (found,) = model.align(["good movie bad food"], ["good movie bad food"])
    assert found.links == {(i, i) for i in range(4)}


def test_a_word_with_no_tokens_keeps_its_index(model):
    (found,) = model.align(["good \u200b [SEP] movie [PAD] food"], ["good movie food"])
    assert found.posterior.shape == (6, 3)
    assert found.posterior.argmax(axis=0).tolist() == [0, 3, 5]


def test_a_sentence_past_the_positions_is_read_in_windows(model):
    words = TEXT.split() * model.backbone.longest_text
    (long,) = model._word_states([words])
    (opening,) = model._word_states([words[: len(words) // 2]])
    assert (len(long.counts), len(long.tokens)) == (len(words), long.counts.sum())
    np.testing.assert_allclose(long.tokens[:5], opening.tokens[:5], atol=1e-5)


def test_padding_and_blank_pairs_change_nothing(model):
    sources, targets = ["a cat", "", TEXT], ["un chat", "le", "le chien noir"]
    with pytest.warns(tsg.InputWarning, match="empty side"):
        first, blank, _ = model.align(sources, targets)
    (alone,) = model.align(sources[:1], targets[:1])
    np.testing.assert_allclose(first.posterior, alone.posterior, atol=1e-4)
    assert str(blank) == ""


def test_the_saved_aligner_holds_its_encoder_and_what_it_learned(model, tmp_path):
    model.save(tmp_path / "aligner.keras")
    loaded = tsg.models.load(tmp_path / "aligner.keras")
    before, after = (x.align([TEXT], ["un chat voit le chien"])[0] for x in (model, loaded))
    np.testing.assert_allclose(after.posterior, before.posterior, atol=1e-6)
    assert int(loaded.corpus_words.numpy()) > 100
    with pytest.raises(tsg.InputError, match="cannot be exported"):
        loaded.export(tmp_path / "export")


def test_the_projection_shrinks_what_translations_differ_in():
    chance = np.random.default_rng(0)
    meanings = chance.normal(size=(300, 5, 32))
    noise = chance.normal(size=(2, 300, 5, 1)) * 2 * np.eye(32)[0]
    pairs = [
        (unit_length(x + a), unit_length(x + b)) for x, a, b in zip(meanings, *noise, strict=True)
    ]
    lengths = np.linalg.norm(learn_projection(pairs, 32), axis=1)
    assert lengths[0] < 0.5 * lengths[1:].min()
