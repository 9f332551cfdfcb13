import io
import sys

import pytest
import sentencepiece
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfseqgen as tsg
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.text import SubwordTokenizer

TEXTS = [*tsg.datasets.phrases(300)[1], "Ça va ? ▁ ▅ <unk> 東京 1999!"]


@pytest.fixture(scope="module")
def subwords():
    return SubwordTokenizer.from_texts(TEXTS, max_size=90)


def test_it_splits_as_sentencepiece_does():
    model, texts = io.BytesIO(), TEXTS[:-1]
    options = {"vocab_size": 60, "character_coverage": 1.0, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, **options
    )
    theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = {theirs.id_to_piece(n).replace("▁", " "): theirs.get_score(n) for n in range(3, 60)}
    texts += ["chevalier malicieux", "", "leloupetlelapin"]
    expected = [[x.replace("▁", " ") for x in row] for row in theirs.encode(texts, out_type=str)]
    assert SubwordTokenizer(pieces, pieces.values()).tokenize(texts) == expected


def test_unseen_words_come_back_whole_in_a_graph(subwords):
    assert subwords.vocabulary_size <= 90
    there_and_back = tf.function(
        lambda texts: subwords.decode_tensor(subwords.encode_tensor(texts).to_tensor()),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )

    @settings(max_examples=30)
    @given(st.lists(st.text(sorted(set("".join(TEXTS))), max_size=120), max_size=3))
    def check(texts):
        texts += [TEXTS[-1], "a" * 200] * bool(texts)
        found = there_and_back(tf.constant(texts, tf.string)).numpy()
        assert [x.decode() for x in found] == [" ".join(text.split()) for text in texts]

    check()


def test_only_learning_needs_sentencepiece(subwords, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    copy = SubwordTokenizer.from_config(subwords.get_config())
    assert copy.encode(["le chien Ω"]) == subwords.encode(["le chien Ω"])
    assert copy.encode(["le chien Ω"])[0][-1] == UNKNOWN_ID


@pytest.mark.parametrize(
    ("texts", "message"), [([" ", ""], "all blank"), (["abcdefgh"], "make it 13 or more")]
)
def test_what_cannot_be_learned_is_refused(texts, message):
    with pytest.raises(tsg.InputError, match=message):
        SubwordTokenizer.from_texts(texts, max_size=12)


def test_the_size_that_it_asks_for_is_enough():
    assert SubwordTokenizer.from_texts(["abcdefgh"], max_size=13).vocabulary_size == 13
