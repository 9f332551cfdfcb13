"""Whatever a release has stored opens, whole."""

import json
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.promises import assemblies, chats, fine_tuned, in_training, long_runs
from tests.promises.stored import answer

FILES = Path(__file__).with_name("files")
SHIPPED = Path(__file__).parents[2] / "saved_models"
READERS = {
    "classifier.keras": tsg.models.load,
    "statistics.npz": tsg.metrics.Statistics.load,
    "ratings.jsonl": tsg.ratings.read_ratings,
}


def stored(pattern):
    """Each file with its answer. A release's folder holds only the formats that were new in it."""
    cases = []
    for listing in sorted(FILES.glob(f"{pattern}/expected.json")):
        for name, expected in json.loads(listing.read_text(encoding="utf-8")).items():
            path = listing.with_name(name)
            cases.append(pytest.param(path, expected, id=path.relative_to(FILES).as_posix()))
    assert cases
    return pytest.mark.parametrize(("path", "expected"), cases)


def assert_close(found, expected):
    assert keras.tree.flatten(found) == pytest.approx(keras.tree.flatten(expected), abs=2e-4)


@stored("*")
def test_it_answers_as_it_did(path, expected):
    assert_close(answer(path), expected)


def test_an_embed_align_from_before_word_dropout_has_none():
    assert tsg.models.load(FILES / "1" / "embed_align.keras").word_dropout == 0


@stored("*/in_training")
def test_it_goes_on_training_from_the_state_that_it_had(path, expected):
    assert_close(in_training.answer(path.parent, path.name), expected)


@stored("*/fine_tuned")
def test_a_pretrained_one_answers_as_it_did(path, expected):
    assert_close(fine_tuned.answer(path), expected)


@stored("*/chats")
def test_a_run_on_a_chat_model_resumes(path, expected):
    assert_close(chats.answer(path), expected)


@stored("*/long_runs")
def test_a_resumed_run_ends_with_the_best_weights_that_it_had_kept(path, expected):
    assert_close(long_runs.answer(path), expected)


@stored("*/assemblies")
def test_each_assembly_answers_as_it_did_and_has_its_optimizer(path, expected, monkeypatch):
    # The answers are of targets that were cut at the model's limit, as `log_prob` no longer does.
    monkeypatch.setattr(tsg.models.Generator, "_reader_of_whole", lambda x, _: x.preprocessor)
    if path.name == "ctranslate2":
        pytest.importorskip("ctranslate2")
    assert_close(assemblies.answer(path), expected)


@pytest.mark.parametrize("name", READERS)
def test_a_newer_file_is_refused_by_name(name, tmp_path):
    old, new = FILES / "1" / name, tmp_path / name
    versions = '"format_version": 1', '"format_version": 9'
    if name.endswith(".jsonl"):
        new.write_text(old.read_text(encoding="utf-8").replace(*versions), encoding="utf-8")
    elif name.endswith(".npz"):
        np.savez(new, **{**np.load(old), "record": str(np.load(old)["record"]).replace(*versions)})
    else:
        with zipfile.ZipFile(old) as reader, zipfile.ZipFile(new, "w") as writer:
            for part in reader.namelist():
                writer.writestr(part, reader.read(part).replace(*map(str.encode, versions)))
    with pytest.raises(tsg.InputError, match=f"{name}.*format version 9"):
        READERS[name](new)


@pytest.mark.parametrize("name", ["classifier.keras", "statistics.npz"])
def test_a_file_that_is_cut_or_has_one_wrong_weight_is_refused_by_name(name, tmp_path):
    whole, loaded = (FILES / "1" / name).read_bytes(), READERS[name](FILES / "1" / name)
    value = (loaded.mean if name.endswith(".npz") else loaded.table.numpy()[5]).tobytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(value, b"\1" + value[1:])):
        (tmp_path / name).write_bytes(damaged)
        with pytest.raises(tsg.InputError, match=name):
            READERS[name](tmp_path / name)


def test_the_shipped_models_work_and_are_small():
    translator = tsg.models.load("builtin://translator")
    assert translator.generate(["I like dogs."]) == ["J'aime les chiens."]
    dates = tf.saved_model.load(str(SHIPPED / "quickstart"))
    assert dates.serve(text=tf.constant(["3 May 2001"]))["text"].numpy() == [b"2001-05-03"]
    assert max(path.stat().st_size for path in SHIPPED.rglob("*")) < 15_000_000
