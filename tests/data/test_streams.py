import gzip

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.data import streams
from tfseqgen.data.reading import read_words
from tfseqgen.networks.windows import neighbours, window_mask, window_scores, window_sum
from tfseqgen.words.id_stream import IdStream, SkipGramBatches, keep_probabilities

TEXTS = tsg.datasets.topics(300)


def batches_of(texts, keep=1.0):
    tokenizer = tsg.text.WordTokenizer.from_texts(texts)
    stream = IdStream(texts, tokenizer.encode_words, tokenizer.vocabulary_size)
    batches = SkipGramBatches(stream, np.full(tokenizer.vocabulary_size, keep), 500)
    return tokenizer, list(map(batches.take, batches.plan(np.random.default_rng(0))))


@pytest.mark.parametrize("kind", ["list", "dataset", "files"])
def test_a_pass_holds_each_line_once_and_whole(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 1000)
    (tmp_path / "a").write_text("\r\n".join(TEXTS[:100]), encoding="utf-8-sig")
    (tmp_path / "b.gz").write_bytes(gzip.compress("\n\n".join(TEXTS[100:]).encode()))
    files = tsg.text.TextFiles(tmp_path / "a", tmp_path / "b.gz")
    dataset = tf.data.Dataset.from_tensor_slices(TEXTS)
    tokenizer, batches = batches_of({"list": TEXTS, "dataset": dataset, "files": files}[kind])
    lines = [x["ids"][x["lines"] == line] for x in batches for line in np.unique(x["lines"])]
    assert sorted(tokenizer.decode(lines)) == sorted(TEXTS)


def test_one_long_line_comes_in_small_blocks_and_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 1000)
    (tmp_path / "line").write_text("ab c " * 10_000, encoding="utf-8")
    files = tsg.text.TextFiles(tmp_path / "line")
    assert max(map(len, files.blocks())) < 1010
    sizes = [len(batch["ids"]) for batch in batches_of(files)[1]]
    assert sum(sizes) == 20_000 and max(sizes) < 1000


def test_subsampling_thins_only_frequent_words():
    counts = np.array([1000] + [1] * 1000)
    np.testing.assert_allclose(keep_probabilities(counts, 0.005)[:2], [0.11, 1])
    assert keep_probabilities(np.array([7, 7, 0]), 1e-4).tolist() == [1, 1, 1]
    kept = sum(len(batch["ids"]) for batch in batches_of(TEXTS, keep=0.25)[1])
    assert kept / len(" ".join(TEXTS).split()) == pytest.approx(0.25, abs=0.03)


def test_windows_stop_at_the_end_of_a_line():
    seen = window_mask(tf.constant([[1, 1, 2, 0]]), 1)[0]
    assert seen.numpy().tolist() == [[0, 1], [1, 0], [0, 0], [0, 0]]


@pytest.mark.parametrize(("count", "radius"), [(1, 2), (32, 1), (70, 5), (50, 20)])
def test_window_scores_are_the_products_with_each_neighbour(count, radius):
    centres, contexts = np.random.default_rng(0).normal(size=(2, count, 3))
    padded = np.pad(contexts, [(radius, radius), (0, 0)])
    rows = [np.delete(padded[i : i + 2 * radius + 1] @ centres[i], radius) for i in range(count)]
    table = tf.constant(np.pad(contexts, [(1, 0), (0, 0)]))
    scores = window_scores(tf.constant(centres), table, tf.range(1, count + 1), radius)
    np.testing.assert_allclose(scores, rows)


def test_the_window_sum_has_the_gradient_of_its_equation():
    centres, contexts, upstream = tf.unstack(tf.random.stateless_normal([3, 9, 4], (0, 1)))
    seen = window_mask(tf.constant([[1, 1, 1, 1, 2, 3, 3, 3, 0]]), 2)[0]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([centres, contexts])
        terms = tf.nn.relu(centres[:, None] + tf.stack(neighbours(contexts, 2), 1))
        sums = window_sum(centres, contexts, seen), tf.reduce_sum(terms * seen[..., None], 1)
    np.testing.assert_allclose(*sums, atol=1e-6)
    gradients = [tape.gradient(each, [centres, contexts], upstream) for each in sums]
    np.testing.assert_allclose(*gradients, atol=1e-6)


def test_a_bad_byte_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 16)
    (tmp_path / "text").write_bytes(b"a line\n" * 30 + b"caf\xe9\n")
    with pytest.raises(tsg.InputError, match="line 31: byte 0xe9"):
        list(tsg.text.TextFiles(tmp_path / "text").blocks())


def test_a_list_of_words_may_have_any_separator(tmp_path):
    (tmp_path / "stop").write_text("the, of;a\r\n\r\nand or\n,\n", encoding="utf-8-sig")
    assert read_words(tmp_path / "stop") == ["the", "of", "a", "and", "or", ","]


def test_running_text_with_bare_carriage_returns_is_refused(tmp_path):
    (tmp_path / "text").write_bytes(b"a b\rc d\r")
    with pytest.raises(tsg.InputError, match="bare CR"):
        streams.count_words(tsg.text.TextFiles(tmp_path / "text"))
