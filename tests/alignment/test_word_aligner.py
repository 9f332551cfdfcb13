import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg

SOURCE, TARGET = "the black dog sees a cat .", "le chien noir voit un chat ."
LINKS = "0-0 1-2 2-1 3-3 4-4 5-5 6-6"


@pytest.mark.parametrize("method", tsg.models.WordAligner.methods)
def test_it_learns_words_and_their_order(aligner, method):
    (found,) = aligner.align([SOURCE], [TARGET], method=method)
    assert str(found) == LINKS
    assert found.posterior.shape == (7, 7)


def test_repeated_words_are_told_apart_by_their_places(aligner):
    (found,) = aligner.align(["the dog sees the dog ."], ["le chien voit le chien ."])
    assert found.links == {(i, i) for i in range(6)}


def test_unseen_words_and_other_spellings_keep_their_positions(aligner):
    sources = ["The  BLACK\tdog sees a cat .", "the black dog sees a zebra .", SOURCE]
    targets = [TARGET, "le chien noir voit un zèbre .", "le chiens noir voit un chat ."]
    assert [*map(str, aligner.align(sources, targets))] == [LINKS] * 3


def test_padding_and_order_change_nothing(aligner):
    sources, targets = tsg.datasets.phrases(9, seed=1)
    for source, target, found in zip(
        sources, targets, aligner.align(sources, targets), strict=True
    ):
        (alone,) = aligner.align([source], [target])
        np.testing.assert_allclose(found.posterior, alone.posterior, atol=1e-5)
    whole, single = (aligner.evaluate(sources, targets, batch_size=size) for size in (9, 1))
    assert whole == pytest.approx(single, rel=1e-4)


def test_a_pair_that_is_passed_over_keeps_its_place(aligner):
    sources, targets = ["", SOURCE, "dog " * 21, SOURCE], [TARGET, " ", TARGET, TARGET]
    with pytest.warns(tsg.InputWarning) as caught:
        assert [*map(str, aligner.align(sources, targets))] == ["", "", "", LINKS]
    assert [str(warning.message) for warning in caught] == [
        "passed over 2 of 4 pairs with an empty side; the first is line 1",
        "passed over 1 of 4 pairs of over 20 words; the first is line 3",
    ]


def test_the_word_list_pairs_translations(aligner):
    found = {entry.source: entry.target for entry in aligner.word_list()}
    assert {"dog": "chien", "shy": "timide", "wakes": "réveille"}.items() <= found.items()
    assert len(found) == len(aligner.word_list()) == aligner.source_tokenizer.vocabulary_size - 4


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_only_ascii_spaces_part_words(aligner, space):
    source = f"the black{space}x dog sees a cat ."
    (found,) = aligner.align([source], [TARGET])
    assert str(found) == LINKS
    _, exported, _ = aligner._read_request(tf.constant([source]), tf.constant([TARGET]))
    assert exported.shape == (1, 7 + 2)


@pytest.mark.parametrize("space", "\u202f\u00a0\u2009\u2007\u3000\u200b\u2060\x1f")
def test_a_word_with_a_space_inside_is_one_word_like_any_other(space):
    model = tsg.models.WordAligner.for_corpus(["3000 km"], [f"3{space}000 km"], width=2)
    assert set(model.target_tokenizer.vocabulary[4:]) == {"3000", "km"}
    words = tf.constant([f"3{space}000", "3000", f"4{space}000", "4000"])
    features = model.describe("target", words).numpy().tolist()
    assert features[0] == features[1] != features[2] == features[3]


def test_segmented_words_are_not_cut_to_a_character():
    cities = {"北京": "beijing", "南京": "nanjing", "北方": "north", "南方": "south"}
    model = tsg.models.WordAligner.for_corpus([" ".join(cities)], [" ".join(cities.values())])
    ids = model.describe("source", tf.constant([*cities]))[:, 0].numpy()
    assert [model.source_tokenizer.vocabulary[each] for each in ids] == [*cities]


def test_a_pair_that_is_no_translation_scores_low(aligner):
    with pytest.warns(tsg.InputWarning, match="empty side"):
        right, wrong, blank = aligner.score_pairs(
            [SOURCE, "a bird eats .", ""], [TARGET, TARGET, TARGET]
        )
    assert right > 0 > wrong > blank == -np.inf
    assert aligner.score_pairs([SOURCE], [TARGET]) == pytest.approx([right], abs=1e-4)
