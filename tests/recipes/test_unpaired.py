import numpy as np
import pytest

import tfseqgen as tsg
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.recipes import StyleTransfer, Summarization, Translation
from tfseqgen.unpaired.contexts import transport
from tfseqgen.unpaired.corpora import split_corpora

SMALL = {"width": 32, "encoder_depth": 1, "decoder_depth": 1}
ENGLISH, FRENCH = tsg.datasets.phrases(2000)
WORD_LIST = {"the": "le", "dog": "chien", "sad": "triste", "sees": "voit", "now": "maintenant"}


def test_a_transport_plan_keeps_both_sides_frequencies():
    scores, supply, demand = np.eye(2, 3), np.array([3, 1]), np.array([1, 2, 2])
    plan = transport(scores, supply, demand, 0.5)
    np.testing.assert_allclose(plan.sum(axis=1), supply / 4)
    np.testing.assert_allclose(plan.sum(axis=0), demand / 5, rtol=1e-6)


def test_no_held_out_text_is_trained_on_in_this_run_or_an_earlier_one():
    corpora = {"a": ENGLISH[:300] * 2, "b": FRENCH[1000:]}
    first = split_corpora(corpora, 500, LearnedSources())
    learned = LearnedSources().with_sources([*first.training["a"], *first.training["b"]])
    more = split_corpora({**corpora, "a": ENGLISH[:1000]}, 500, learned)
    for split in (first, more):
        assert split.is_unseen and len(split.held_out["a"]) >= 10
        assert not set(split.held_out["a"]) & {*split.training["a"], *first.training["a"]}
    assert not split_corpora(first.training, 500, learned).is_unseen


def test_a_cipher_is_solved_from_a_few_shared_words():
    texts = tsg.datasets.topics(6000)
    shared = {
        "the",
        "a",
        ".",
        "bank",
        "bat",
        "spring",
        "boat",
        "cash",
        "moth",
        "ball",
        "rain",
        "gear",
    }
    vocabulary = sorted({*" ".join(texts).split()})
    secrets = {x: x if x in shared else f"w{n}" for n, x in enumerate(vocabulary)}
    coded = [" ".join(map(secrets.get, text.split())) for text in texts[3000:]]
    words = ["river", "loan", "owl", "glove", "frost", "piston"]
    topics = [{y for x in texts if word in x.split() for y in x.split()} for word in words]
    found = Translation(texts[:3000], coded, **SMALL).edit([*words, "Oslo"], to="b")
    assert found[-1] == "Oslo"
    # The words of a topic have the same contexts, so only the topic can be found.
    assert all(x in map(secrets.get, topic) for x, topic in zip(found, topics, strict=False))


def test_languages_that_share_nothing_need_a_word_list():
    with pytest.raises(tsg.InputError, match=r"share 0 words.*give a word list"):
        Translation(ENGLISH[:1000], FRENCH[1000:], **SMALL)
    with pytest.raises(tsg.InputError, match="the wrong way round"):
        Translation(FRENCH[1000:], ENGLISH[:1000], word_list=WORD_LIST, **SMALL)
    recipe = Translation(ENGLISH[:1000], FRENCH[1000:], word_list=WORD_LIST, **SMALL)
    assert recipe.edit(["the dog sees ."], to="b") == ["le chien voit ."]
    assert recipe.edit(["chien triste", ""], to="a") == ["dog sad", ""]


def test_a_summarizer_learns_to_pick_a_headline_with_its_new_name(short_recipes):
    sentences, headlines = tsg.datasets.news(1100)
    recipe = Summarization(sentences[:1000], headlines[1000:], **SMALL)
    recipe.start()
    for system in (recipe.edit, recipe.model.generate):
        assert np.equal(system(sentences[1000:]), headlines[1000:]).mean() > 0.8
    card = recipe.score_card()
    assert card["score_to_b"].value > card.controls["the first 4 words"]["score_to_b"].value
    assert card.verdict.outcome == "better"
    shorter = Summarization(sentences[:1000], headlines[1000:], length=2, **SMALL)
    assert {len(text.split()) for text in shorter.edit(sentences[:20])} == {2}


@pytest.mark.parametrize(
    ("recipe", "a", "b", "settings", "message"),
    [
        (StyleTransfer, ["", " "], ENGLISH, {}, "corpus a: has no text"),
        (StyleTransfer, ENGLISH, ["one"], {}, "corpus b: has only 1 texts"),
        (Translation, ENGLISH, ENGLISH[::-1], {}, "hold the same texts"),
        (Summarization, *tsg.datasets.news(50)[::-1], {}, "give the documents first"),
        (Summarization, *tsg.datasets.news(50), {"length": 99}, "length is 99"),
    ],
    ids=range(5),
)
def test_corpora_that_cannot_work_are_refused(recipe, a, b, settings, message):
    with pytest.raises(tsg.InputError, match=message):
        recipe(a, b, **settings, **SMALL)


def test_a_setting_that_a_model_in_memory_cannot_take_is_refused():
    model = tsg.models.Seq2Seq(tsg.text.WordTokenizer(["a"]), domains=["a", "b"], **SMALL)
    with pytest.raises(tsg.InputError, match="`lora` is for a model from the hub"):
        StyleTransfer(ENGLISH, FRENCH, start_from=model, lora=4)
