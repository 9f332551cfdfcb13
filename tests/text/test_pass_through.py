import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfseqgen as tsg
from tfseqgen.text.known_words import is_prose, known_words, translates
from tfseqgen.text.normalization import normalize
from tfseqgen.text.slot_examples import slot_examples
from tfseqgen.text.spans import SLOTS
from tfseqgen.text.texts import as_texts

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
        ("the INV-2024-01 key 👍🏽 李明 iPhone", "the # key # # #"),
        ("WHERE IS LONDON, {NAME}? I SAW BRENNAN.", "Where is London, #? I saw #."),
        ("1 2 3 4 5 6 7 8 9", "# # # # # # # # 9"),
    ],
)
def test_what_gets_a_slot(tokenizer, text, read):
    assert masked(tokenizer, text) == read


@given(st.lists(st.text() | st.text("aZ1 {}.\ue000😀é"), max_size=3))
def test_any_text_comes_back_through_slots_and_bytes(tokenizer, texts):
    sources = tf.constant(texts, tf.string)
    ids = tokenizer.encode_tensor(tokenizer.mask_targets(sources, sources))
    assert not tf.reduce_any(ids.values == tsg.text.UNKNOWN_ID)
    restored = tokenizer.restore(tokenizer.decode_tensor(ids.to_tensor()), sources)
    assert as_texts(restored) == as_texts(normalize(sources))


def test_a_slot_goes_by_its_span_and_not_its_place(tokenizer):
    sources = tf.constant(["Zed saw {a}.", "the key", "--- 😀"])
    targets = tokenizer.mask_targets(tf.constant(["{a} vu par Zed et Ugo", "Zed", "x"]), sources)
    assert sum(x in SLOTS for x in as_texts(targets)[0]) == 2
    restored = as_texts(tokenizer.restore(targets, sources))
    assert restored == ["{a} vu par Zed et Ugo", "Zed", "--- 😀"]
    assert as_texts(tokenizer.restore(tf.constant([f"a {SLOTS[0]} b"]), sources[1:2])) == ["a b"]


def test_frequent_names_and_rewritten_numbers_are_read_and_the_rest_pass():
    pairs = [("Mary has 10.", "Mary a dix.")] * 20 + [("Zoe has 45.", "Zoe a 45.")] * 19
    assert set(known_words(pairs)) == {"Mary", "has", "10"}


def test_only_prose_is_masked_and_only_translations_get_additions():
    assert is_prose(PAIRS) and translates(PAIRS)
    assert not is_prose(list(zip(*tsg.datasets.dates(200), strict=True)))
    chat = [("Is Anna in?", "Anna left a long while ago."), ("Could you tell me the time?", "No.")]
    assert not translates(chat)
    made = slot_examples(*zip(*chat * 50, strict=True), is_translation=False, seed=0)
    assert set(made) == {("Is {Anna} in?", "{Anna} left a long while ago.")}
