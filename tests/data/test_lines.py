import tracemalloc

import numpy as np
import pytest

import tfseqgen as tsg
from tfseqgen.data import id_rows, spool
from tfseqgen.data.batching import Batches
from tfseqgen.data.texts import as_sequence
from tfseqgen.text import Lines
from tfseqgen.tokenizers.column import Column

TEXTS = ["a", "", "b é", "a b a"] * 30


@pytest.fixture(autouse=True)
def on_the_disk(monkeypatch):
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 20)


def test_lines_act_as_a_list_does():
    lines, rows = Lines(TEXTS), np.array([7, 2, 2])
    assert (list(lines), lines[-1], list(lines[1::7][::-1])) == (
        TEXTS,
        TEXTS[-1],
        TEXTS[1::7][::-1],
    )
    assert list(lines[rows]) == [TEXTS[row] for row in rows]
    assert not Lines([]) and list(Lines([""])) == [""]
    assert ["z"] + lines[:2] + lines[2:] == ["z", *TEXTS] != lines  # noqa: RUF005
    for wrong in ("abc", b"abc", ["a", None], ["a", "\ud800"]):
        with pytest.raises(tsg.InputError, match="text"):
            Lines(wrong)
    with pytest.raises(IndexError):
        lines[len(TEXTS)]


def test_streamed_files_give_the_batches_of_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(id_rows, "_IDS_A_BLOCK", 17)
    (path := tmp_path / "text").write_text("\ufeff" + "\r\n".join(TEXTS), encoding="utf-8")
    words, found = tsg.text.WordTokenizer(["a", "b"]), []
    for read in (tsg.text.read_parallel, tsg.text.stream_parallel):
        (texts, _), _ = tsg.text.hold_out(*read(path, path), count=0)
        column = Column.encode("text", texts, words, 9).select(np.arange(119, -1, -1))
        batches = Batches({"text": column}, batch_tokens=40)
        found.append([*map(batches.take, batches.plan(np.random.default_rng(0)))])
        assert column.counts(5).tolist() == [0, 0, 120, 30, 90, 60]
    np.testing.assert_equal(*found)


def test_memory_follows_the_number_of_lines_and_not_their_length(monkeypatch):
    monkeypatch.setattr(spool, "_MOST_BYTES_IN_MEMORY", 2**16)
    tracemalloc.start()
    lines = Lines(f"{number} " * 2000 for number in range(2000))
    assert sum(map(len, lines)) > 17_000_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1_000_000


def test_an_iterator_goes_to_the_disk_and_is_checked_under_its_name():
    lines = as_sequence(iter(["a", b"b"]))
    assert isinstance(lines, Lines) and lines == ["a", "b"]
    with pytest.raises(tsg.InputError, match=r"inputs\[1\] is int"):
        as_sequence(iter(["a", 1]), "inputs")
