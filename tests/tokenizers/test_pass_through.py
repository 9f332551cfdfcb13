import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfseqgen as tsg
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.texts import as_texts
from tfseqgen.tokenizers.known_words import is_prose, is_translation, names_and_known_words
from tfseqgen.tokenizers.normalization import normalize
from tfseqgen.tokenizers.slot_examples import number_words, slot_examples
from tfseqgen.tokenizers.spans import SLOTS

PAIRS = [("Where is the key?", "Où est la clé ?"), ("I saw Anna.", "J'ai vu Anna.")]
PAIRS += [("Yes, I know London well.", "Oui, je connais bien Londres.")]


@pytest.fixture(scope="module")
def tokenizer():
    return tsg.text.PassThroughTokenizer.from_pairs(*zip(*PAIRS, strict=True))


def masked(tokenizer, text):
    (result,) = as_texts(tokenizer.mask_sources(tf.constant([text])))
    return result.translate(dict.fromkeys(map(ord, SLOTS), "#"))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Brennan paid 1,374.50 in London.", "# paid # in London."),
        ("See (https://a.org/b?c=1), www.x.de. or a.b@c.fr!", "# (#), #. or #!"),
        ("{name}, ${x} {{ y }} %s %(n)d 5% sure", "#, # # # # #% sure"),
        ("the INV-2024-01 key 👍🏽 李明 iPhone", "The # key # # #"),
        ("WHERE IS LONDON, {NAME}? I SAW BRENNAN.", "Where is London, #? I saw #."),
        ("i know london, “well”", 'I know London, "well"'),
        ("The -12 <b>key</b> @jo #7 a_b.c a.pdf C:\\a\\b.", "The # #key# # # # # #."),
        ("O'Brien saw Jean-Luc in the key", "# saw # in the key"),
        ("1 2 3 4 5 6 7 8 9", "# # # # # # # # 9"),
    ],
)
def test_what_gets_a_slot(tokenizer, text, read):
    assert masked(tokenizer, text) == read


@settings(max_examples=12)  # A call costs far more than a text does.
@given(st.lists(st.text() | st.text("aZ1 {}.\ue000😀é"), min_size=12, max_size=20) | st.just([]))
def test_any_text_comes_back_through_slots_and_bytes(tokenizer, texts):
    sources = tf.constant(texts, tf.string)
    ids = tokenizer.encode_tensor(tokenizer.mask_targets(sources, sources))
    assert not tf.reduce_any(ids.values == UNKNOWN_ID)
    restored = tokenizer.restore(tokenizer.decode_tensor(ids.to_tensor()), sources)
    assert as_texts(restored) == as_texts(normalize(sources))


def test_a_slot_goes_by_its_span_and_not_its_place(tokenizer):
    sources = tf.constant(["Zed saw {a}.", "the key", "--- 😀"])
    targets = tokenizer.mask_targets(tf.constant(["{a} vu par Zed et Ugo", "Zed", "x"]), sources)
    assert sum(x in SLOTS for x in as_texts(targets)[0]) == 2
    restored = as_texts(tokenizer.restore(targets, sources))
    assert restored == ["{a} vu par Zed et Ugo", "Zed", "--- 😀"]
    assert as_texts(tokenizer.restore(tf.constant([f"a {SLOTS[0]} b"]), sources[1:2])) == ["a b"]


def test_frequent_or_translated_names_are_read_and_the_rest_pass():
    pairs = [("Mary has 10.", "Mary a dix.")] * 20 + [("Zoe has Egypt.", "Zoe a l'Égypte.")] * 19
    names, words = names_and_known_words(pairs)
    assert (names, set(words)) == (["Zoe"], {"Mary", "has", "Egypt"})


def test_training_has_no_slot_for_what_its_target_rewrites_and_a_lost_span_is_found(tokenizer):
    sources = ["I saw 3 of 45."]
    source, target = tokenizer.mask_to_learn(tf.constant(sources), tf.constant(["trois de 45"]))
    (slot,) = as_texts(target)[0].removeprefix("trois de ")
    assert as_texts(source) == [f"I saw 3 of {slot}."]
    assert tokenizer.lost_spans(["the key", *sources], ["", "trois de 45"]) == {1: "3"}


def test_number_words_are_found_from_the_few_pairs_with_digits():
    nouns = [(f"noun{x}", f"nom{x}") for x in "abcdefghij"]
    pairs = [(f"I see three {en}", f"Je vois trois {fr}") for en, fr in nouns * 3]
    pairs += [(f"I see 3 {en}", f"Je vois trois {fr}") for en, fr in nouns[:4]]
    pairs += [(f"I see {en}", f"Je vois {fr}") for en, fr in nouns * 9]
    assert number_words(pairs) == {"three": "trois"}


def test_only_prose_is_masked_and_only_translations_get_additions():
    assert is_prose(PAIRS) and is_translation(PAIRS)
    assert not is_prose(list(zip(*tsg.datasets.dates(200), strict=True)))
    chat = [("Is Anna in?", "Anna left a long while ago."), ("Could you tell me the time?", "No.")]
    assert not is_translation(chat)
    made = slot_examples(*zip(*chat * 50, strict=True), is_translation=False, seed=0)
    assert set(made) == {("Is {Anna} in?", "{Anna} left a long while ago.")}
