"""The counting models behind the simple edits, and the searches that use them."""

import copy

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.recipes import StyleTransfer, Summarization
from tfseqgen.recipes.unpaired.edit_likelihood import begins_an_edit
from tfseqgen.text import END_ID
from tfseqgen.unpaired.infilling import Infilling
from tfseqgen.unpaired.ngram_model import NgramModel
from tfseqgen.unpaired.style_classifier import StyleClassifier
from tfseqgen.unpaired.word_classes import word_classes
from tfseqgen.unpaired.word_corpora import WordCorpora
from tfseqgen.unpaired.word_forms import WordForms

SMALL = {"width": 32, "encoder_depth": 1, "decoder_depth": 1}


def end_to_end(rows):
    return np.array([word for row in rows for word in (*row, END_ID)])


def typed(text):
    return text.capitalize().replace(" i ", " I ").replace(" .", ".").replace(" ,", ",")


@pytest.fixture(scope="module")
def reviews():
    return StyleTransfer(*tsg.datasets.reviews(), **SMALL)


def test_kneser_ney_gives_the_probability_worked_out_by_hand():
    model = NgramModel(end_to_end([[4, 5], [4, 5], [6, 5]]), size=7, order=2)
    # Three words follow one word each, and 5 follows two. The discount is (3 + 1) / (3 + 2 + 2).
    alone = (2 - 4 / 7) / 5 + (4 * 4 / 7) / 5 / 7
    # Two pairs occur once, and two twice. So the discount is (2 + 1) / (2 + 4 + 2).
    expected = (2 - 3 / 8) / 2 + (3 / 8) / 2 * alone
    _, state = model.step(model.start(1), np.array([4]))
    np.testing.assert_allclose(np.exp(model.step(state, np.array([5]))[0]), expected, rtol=1e-6)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_an_ngram_model_sums_to_one_after_seen_and_unseen_words(order):
    chance = np.random.default_rng(0)
    model = NgramModel(end_to_end(chance.integers(4, 12, (50, 5))), size=14, order=order)
    states = model.start(30)
    for words in chance.integers(4, 20, (6, 30)):
        log_probs, _ = model.step(states[:, None], np.arange(14))
        np.testing.assert_allclose(np.exp(log_probs).sum(axis=1), 1, rtol=1e-5)
        _, states = model.step(states, words)


def test_words_that_stand_in_the_same_places_share_a_class():
    chance = np.random.default_rng(0)
    kinds = np.arange(4, 604).reshape(3, 200)
    rows = np.column_stack([chance.choice(kind, 20_000) for kind in kinds])
    first, second, third = map(set, word_classes(end_to_end(rows), 604)[kinds])
    assert first.isdisjoint(second) and second.isdisjoint(third) and first.isdisjoint(third)


def test_the_classifier_reads_negation_and_is_not_swayed_by_a_larger_corpus():
    good, bad, no, plain = 4, 5, 6, 7
    first = end_to_end([[bad], [no, good], [plain]] * 300)
    second = end_to_end([[good], [no, bad], [plain]] * 30)
    texts = np.array([[good, 2, 0], [no, good, 2], [no, bad, 2], [plain, 2, 0]])
    odds = StyleClassifier(first, second, 8).evidence(texts).sum(axis=1)
    np.testing.assert_allclose(scipy.special.expit(odds), [1, 0, 1, 0.5], atol=0.05)


def test_a_gap_is_filled_with_what_the_corpus_has_there_and_never_across_texts():
    ids = end_to_end([[4, 5, 9], [4, 6, 7, 9], [4, 6, 7, 9], [4], [9]])
    infilling = Infilling(ids, np.ones(len(ids)), size=10)
    inside, nowhere = infilling(np.array([4, 9]), np.array([9, 4]))
    assert inside[:3].tolist() == [[6, 7, 0], [5, 0, 0], [0, 0, 0]]
    assert not nowhere.any()


def test_names_are_words_with_a_digit_or_never_in_lower_case():
    texts = ["The cook in Oslo", "I saw the cook", "the 3rd cook"] * 2
    words = WordCorpora({"a": texts, "b": texts}, lowercase=False)
    names = np.array(words.tokenizer.vocabulary)[words.are_names()[:-1]]
    assert sorted(names) == ["3rd", "<unk>", "Oslo"]


def test_style_edits_swap_a_marker_for_one_that_suits_its_place(reviews):
    texts = ["the soup was stale .", "i hate this place , the Oslo cook is rude ."]
    food, staff = reviews.edit(texts, to="b")
    assert food in [f"the soup was {x} ." for x in ("fresh", "tasty", "superb")]
    praise = ("kind", "quick", "helpful")
    assert staff in [f"i love this place , the Oslo cook is {x} ." for x in praise]


def test_a_line_in_the_style_already_or_a_blank_one_is_left_alone(reviews):
    texts = ["the soup was fresh .", "", "on monday the bar was so clean ."]
    assert reviews.edit(texts, to="b") == texts


def test_a_name_that_is_also_a_word_keeps_its_capital(reviews):
    (output,) = reviews.edit(["on Friday the soup was so stale ."], to="b")
    assert output.startswith("on Friday the soup was so ") and "stale" not in output


def test_a_style_of_phrases_is_edited_in_raw_text_with_its_names_and_numbers():
    chance = np.random.default_rng(0)
    things = ["report", "invoice", "contract", "list", "plan"]

    def requests(opening):
        return [
            f"{opening} send the {chance.choice(things)} to Anna by {chance.integers(1, 28)} May."
            for _ in range(300)
        ]

    recipe = StyleTransfer(requests("Just"), requests("Would you kindly"), **SMALL)
    rest = "send the plan to Zbigniew by 31 May."
    assert recipe.edit([f"Just {rest}"], to="b") == [f"Would you kindly {rest}"]
    assert recipe.edit([f"Would you kindly {rest}"], to="a") == [f"Just {rest}"]


def test_the_reward_prefers_a_sound_rewrite_to_each_kind_of_fault(reviews):
    outputs = {
        "sound": "on monday the soup was so fresh .",
        "unchanged": "on monday the soup was so stale .",
        "outvoted": "on monday the soup was so stale fresh tasty .",
        "another subject": "on monday the garden was so quiet .",
        "word salad": "on monday the was soup fresh so .",
        "empty": "",
    }
    samples = tsg.rewards.Samples(outputs=[*outputs.values()], sources=[outputs["unchanged"]] * 6)
    sound, *faulty = reviews.objectives()[1].python_reward.function(samples)
    assert sound > 1.5 * max(faulty)


def test_the_score_card_puts_word_salad_and_stock_phrases_last(reviews):
    def salad(texts, to):
        return [" ".join(sorted(x.split())) for x in reviews.edit(texts, to=to)]

    def stock(texts, to):
        return [reviews.training[to][0]] * len(texts)

    card = reviews._judge.card(reviews._edit, {"salad": salad, "stock": stock})
    salad, stock = card.controls.values()
    assert card["fluency_to_b"].value > 90 > 50 > salad["fluency_to_b"].value
    assert card["meaning_to_b"].value > 90 > 50 > stock["meaning_to_b"].value
    assert card["score_to_b"].value > 1.3 * max(x["score_to_b"].value for x in (salad, stock))


def test_an_extract_keeps_case_and_leaves_a_short_text_whole():
    sentences, headlines = (list(map(typed, side)) for side in tsg.datasets.news(1100))
    recipe = Summarization(sentences[:1000], headlines[1000:], **SMALL)
    text = "The farmers of Tromsø are going to sell the old market, officials said on monday."
    found = recipe.edit([text, "Nurses", ""])
    assert found == ["farmers Tromsø sell market", "Nurses", ""]


def test_an_extract_never_parts_a_word_of_raw_text():
    sentences, headlines = tsg.datasets.news(1100)
    sentences = [typed(text).replace(" old ", " 3.5-mile ") for text in sentences]
    recipe = Summarization(sentences[:1000], headlines[1000:], length=6, **SMALL)
    for source, extract in zip(sentences[1000:], recipe.edit(sentences[1000:]), strict=True):
        written, read = ({x.strip(",.") for x in text.split()} for text in (extract, source))
        assert written - {""} <= read


def test_an_edit_begins_where_the_target_first_leaves_its_source():
    sources = tf.constant([[4, 5, 6, 2], [4, 5, 6, 2], [4, 5, 6, 2]])
    targets = tf.constant([[4, 8, 9, 6, 2], [5, 6, 2, 0, 0], [4, 5, 6, 2, 0]])
    assert np.argwhere(begins_an_edit(sources, targets)).tolist() == [[0, 1], [1, 0]]


def test_an_apostrophe_that_marks_a_style_stays_in_a_name():
    def reports(verb):
        return [f"Ann{n}x{len(verb)} {verb} mend the car." for n in range(300)]

    recipe = StyleTransfer(reports("can't"), reports("cannot"), **SMALL)
    (output,) = recipe.edit(["Anna D'Souza can't mend the car."], to="b")
    assert output == "Anna D'Souza cannot mend the car."


def test_the_verdict_is_on_texts_that_chose_no_weights(reviews):
    judge, seen = copy.copy(reviews._judge), []

    def copying(texts, to):
        seen.extend(texts)
        return texts

    judge.keep_half_for_the_card()
    judge.score(copying)
    choosing = set(seen)
    seen.clear()
    card = judge.card(copying, {"the edits": reviews._edit})
    assert choosing and seen and not choosing & set(seen)
    assert f"on {len(reviews.held_out['a'][::2])} held-out texts" in str(card.verdict)


def test_a_word_takes_the_form_that_summaries_prefer_and_short_or_unknown_ones_stay():
    corpora = {"a": ["it launched a cat"] * 2, "b": ["it launches cats", "launches launch"] * 99}
    words, rng = WordCorpora(corpora, lowercase=False), np.random.default_rng(0)
    forms = WordForms(words)
    outputs = words.rewrite(["Zorbed launched a cat"] * 300, lambda ids: forms(ids, rng), 1000)
    shares = [outputs.count(f"Zorbed {x} a cat") / 300 for x in ("launches", "launch", "launched")]
    assert shares == pytest.approx([2 / 3, 1 / 3, 0], abs=0.08) and sum(shares) == pytest.approx(1)
