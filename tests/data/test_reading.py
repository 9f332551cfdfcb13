import gzip

import numpy as np
import pytest
import tensorflow as tf

from tfseqgen import InputError, InputWarning
from tfseqgen.data.texts import as_texts
from tfseqgen.text import hold_out, read_lines, read_parallel


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("plain", "é\n\nb\n".encode()),
        ("windows", "\ufeffé\r\n\r\nb\r\n".encode()),
        ("no_final_newline", "é\n\nb".encode()),
        ("zipped.GZ", gzip.compress("é\n\nb\n".encode(), mtime=0)),
    ],
)
def test_files_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_lines(tmp_path / name) == ["é", "", "b"]


def test_only_a_line_feed_ends_a_line(tmp_path):
    (tmp_path / "f").write_bytes("a\u2028b\x0cc\x85d\re\nf\n".encode())
    with pytest.warns(InputWarning, match="bare CR"):
        assert len(read_lines(tmp_path / "f")) == 2


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f", b"", "f: the file is empty"),
        ("f", b"ok\ncaf\xe9\n", "f, line 2: byte 0xe9 is not UTF-8"),
        ("f", "ab\n".encode("utf-16-le"), "f, line 1: holds a NUL"),
        ("f", b"a\rb\r", "bare CR"),
        ("f.gz", gzip.compress(b"abc\n" * 99, mtime=0)[:-9], "f.gz: cannot read"),
        ("f.gz", b"plain", "f.gz: cannot read"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_lines(tmp_path / name)


def test_parallel_files_of_different_lengths(tmp_path):
    (tmp_path / "a").write_text("1\n2\n3\n")
    (tmp_path / "b").write_text("1\n2\n")
    (tmp_path / "c").write_text("1\n2\n\n \n")
    with pytest.raises(InputError, match=r"a has 3 lines but .*b has 2 lines"):
        read_parallel(tmp_path / "a", tmp_path / "b")
    assert read_parallel(tmp_path / "b", tmp_path / "c") == (["1", "2"], ["1", "2"])


def test_every_form_of_texts():
    texts = ["é", "", "c"]
    dataset = tf.data.Dataset.from_tensor_slices(texts)
    for form in (tuple(texts), np.array(texts), tf.constant(texts), dataset, dataset.batch(2)):
        assert as_texts(form) == texts


@pytest.mark.parametrize(
    ("texts", "message"),
    [("abc", "not one string"), (["a", None], r"\[1\] is NoneType"), (["\ud800"], "UTF-8")],
)
def test_what_is_not_texts(texts, message):
    with pytest.raises(InputError, match=message):
        as_texts(texts)


def test_holding_out_keeps_pairs_and_loses_nothing():
    numbers = [str(number) for number in range(400)]
    (sources, targets), (held_sources, held_targets) = hold_out(numbers, numbers)
    assert (sources, held_sources) == (targets, held_targets)
    assert 15 <= len(held_sources) <= 25
    assert sorted(sources + held_sources) == sorted(numbers)
    assert hold_out(numbers[:199])[1] == ([],)
