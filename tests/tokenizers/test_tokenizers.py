import keras
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseqgen import InputError
from tfseqgen.data.ids import END_ID, UNKNOWN_ID
from tfseqgen.data.texts import as_texts
from tfseqgen.text import CharacterTokenizer, WordTokenizer
from tfseqgen.tokenizers.normalization import normalize

RAW = ["« Qu'est-ce ? » dit-il, (à 3.5 %)...", 'She said: "e-mail me@x.org!"', "我喜欢猫。OK"]
TOKENISED = ["l&apos; homme , en arrière-plan .", "it 's a two-child stroller ."]


@pytest.mark.parametrize("kind", [WordTokenizer, CharacterTokenizer])
@settings(max_examples=20)  # A call costs far more than a text does.
@given(st.lists(st.text("ab 1.,'-\u0301猫\x1f\x02<>") | st.text(), min_size=6, max_size=15))
def test_any_text_comes_back_normalised(kind, texts):
    tokenizer = kind.from_texts([*texts, "a"], keep_spacing=False)
    assert tokenizer.decode(tokenizer.encode(texts)) == as_texts(normalize(tf.constant(texts)))


@pytest.mark.parametrize("kind", [WordTokenizer, CharacterTokenizer])
@settings(max_examples=10)
@given(st.lists(st.text("ab .\n\r\t\x1f\xa0\u200b猫"), min_size=6, max_size=15))
def test_spacing_comes_back_as_it_was(kind, texts):
    texts = [text for text in texts if set(text) & set("ab.猫")]
    tokenizer = kind.from_texts([*texts, "a"])
    assert tokenizer.decode(tokenizer.encode(texts)) == texts


@pytest.mark.parametrize("texts", [RAW, TOKENISED])
def test_text_comes_back_as_it_was_written(texts):
    tokenizer = WordTokenizer.from_texts(texts)
    assert tokenizer.split_punctuation == (texts is RAW)
    assert tokenizer.decode(tokenizer.encode(texts)) == texts


def test_a_word_is_one_token_wherever_it_stands():
    tokens = WordTokenizer(["x"]).tokenize(["(dog), dog-dog 猫猫"])[0]
    assert tokens == ["(\x1f", "dog", "\x1f)", "\x1f,", "dog", "\x1f-\x1f", "dog", "猫", "\x1f猫"]


@pytest.mark.parametrize("split", [True, False])
def test_the_spelling_of_a_special_token_is_text(split):
    texts = ["a </s> b <pad> <s> <unk> ||| c"]
    tokenizer = WordTokenizer.from_texts(texts, split_punctuation=split)
    assert min(tokenizer.encode(texts)[0]) > UNKNOWN_ID
    assert tokenizer.decode(tokenizer.encode(texts)) == texts
    assert set(WordTokenizer(["x"], split_punctuation=split).encode(texts)[0]) == {UNKNOWN_ID}


def test_decoding_stops_at_the_end_token():
    assert WordTokenizer(["a", "b"]).decode([[4, END_ID, 5], [], [5, 0]]) == ["a", "", "b"]


def test_the_vocabulary_goes_by_frequency():
    texts = ["c b É", "b é é", "d"]
    assert WordTokenizer.from_texts(texts, max_size=6, lowercase=True).vocabulary[4:] == ("é", "b")
    assert WordTokenizer.from_texts(texts, min_count=2).vocabulary[4:] == ("b", "é")
    with pytest.raises(InputError, match="min_count"):
        WordTokenizer.from_texts(texts, min_count=9)
    with pytest.raises(InputError, match="blank"):
        WordTokenizer.from_texts(["", " "])


def test_a_source_is_read_as_its_nearest_known_spelling():
    tokenizer = WordTokenizer.from_texts(["a dog runs ."])
    ids = tokenizer.encode_tensor(tf.constant(["A dog runs.", ""]), approximate=True)
    assert ids.to_list() == tokenizer.encode(["a dog runs .", ""])


def test_a_config_keeps_awkward_tokens_and_refuses_a_newer_format():
    tokenizer = WordTokenizer(["a\nb", "\u2028", "c"], lowercase=True, split_punctuation=False)
    config = keras.saving.serialize_keras_object(tokenizer)
    assert keras.saving.deserialize_keras_object(config).get_config() == tokenizer.get_config()
    with pytest.raises(InputError, match="format version 99"):
        WordTokenizer.from_config({**tokenizer.get_config(), "format_version": 99})
