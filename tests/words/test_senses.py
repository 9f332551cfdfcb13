import json

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.cli import main
from tfseqgen.words.uses import sample_uses

TEXTS = tsg.datasets.topics(1500, seed=1)
RIVER, MONEY = "a boat near the bank of the river", "a loan from the bank with interest"
OF_RIVERS = {"river", "shore", "stream", "water", "mud", "reeds", "boat", "fish", "flood", "bridge"}


def test_a_word_of_two_topics_has_two_senses(skip_gram):
    senses = skip_gram.senses("bank", TEXTS)
    assert len(senses) == 2 and senses.uses == sum("bank" in text.split() for text in TEXTS)
    river, money = (senses[x] for x in senses.assign([RIVER, MONEY], [4, 4]))
    assert river.neighbours[0][0] in OF_RIVERS and money.neighbours[0][0] not in OF_RIVERS
    assert all(OF_RIVERS & set(text.split()) for text in river.examples)
    assert not any(OF_RIVERS & set(text.split()) for text in money.examples)
    assert senses[0].share >= senses[1].share and river.share + money.share == pytest.approx(1)
    loc = skip_gram.posterior([RIVER], [4]).mean()
    assert river.distribution.log_prob(loc) > money.distribution.log_prob(loc)


def test_words_beyond_the_window_decide_where_those_within_it_do_not(skip_gram):
    senses, gap = skip_gram.senses("bank", TEXTS), "zzz " * skip_gram.window_radius
    starts = ["river boat shore", "loan money interest"]
    found = senses.assign([f"{x} {gap}bank" for x in starts], [3 + skip_gram.window_radius] * 2)
    assert found.tolist() == senses.assign([RIVER, MONEY], [4, 4]).tolist()
    with pytest.raises(tsg.InputError, match="sentence 1 has 'the' at position 3, and not 'bank'"):
        senses.assign(["bank", RIVER], [0, 3])


def test_a_use_at_the_edge_of_a_block_has_all_its_neighbours(monkeypatch):
    texts = ["a b x c d x e f g h x", "x i"]
    whole = sample_uses(texts, lambda x: tf.equal(x, "x"), radius=2, most=9)
    monkeypatch.setattr("tfseqgen.data.streams._BLOCK", 1)
    assert sample_uses(texts, lambda x: tf.equal(x, "x"), radius=2, most=9) == whole


def test_a_word_of_one_topic_has_one_unless_more_are_asked_for(skip_gram):
    assert len(skip_gram.senses("loan", TEXTS)) == 1
    assert len(skip_gram.senses("loan", TEXTS, count=3)) == 3


def test_uses_are_drawn_from_the_whole_text_and_keep_to_their_lines():
    texts = ["a b c x d", "", "x", "e x"] + [f"{number} x" for number in range(997)]
    uses, count = sample_uses(texts[:4], lambda x: tf.equal(x, "x"), radius=2, most=9)
    assert (sorted(uses), count) == ([("b c x d", 2), ("e x", 1), ("x", 0)], 3)
    uses, count = sample_uses(texts[4:], lambda x: tf.equal(x, "x"), radius=2, most=100)
    numbers = [int(use.text.split()[0]) for use in uses]
    assert (len(uses), count) == (100, 997) and 400 < np.mean(numbers) < 600


@pytest.mark.parametrize(
    ("word", "texts", "count", "cause"),
    [
        ("zzz", TEXTS, None, "does not know the word 'zzz'"),
        ("bank", ["the bank"] * 50, None, "lines with 'bank' number 1, and 5 are needed"),
        ("bank", ["the *bank*"], None, "never have 'bank' as a word between spaces"),
        ("bnak", TEXTS, None, "is it 'bank'"),
        ("bank", TEXTS, 21, "20 senses at most"),
        ("bank", TEXTS, 0, "count"),
    ],
)
def test_mistakes_are_named(skip_gram, word, texts, count, cause):
    with pytest.raises(tsg.InputError, match=cause):
        skip_gram.senses(word, texts, count=count)


def test_the_command_prints_and_draws_them_from_a_file_as_users_save_it(
    skip_gram, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    skip_gram.save("words.keras")
    lines = [f"{text} \x1b[2J" for text in TEXTS]
    (tmp_path / "corpus.txt").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    assert main(["senses", "words.keras", "bank", "corpus.txt", "--plot", "bank.svg"]) == 0
    shown = capsys.readouterr().out
    assert shown.startswith("bank: 2 senses in ") and "\x1b" not in shown
    assert any(f": {word}, " in (tmp_path / "bank.svg").read_text() for word in OF_RIVERS)
    assert main(["senses", "words.keras", "bank", "corpus.txt", "--count", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == skip_gram.senses("bank", lines, count=3).to_dict()
    assert main(["senses", "words.keras", "bank", "corpus.txt", "--plot", "bank.txt"]) == 2
    assert "must end in" in capsys.readouterr().err
