"""A limit on the size of files stands in for a full disk."""

import contextlib
import signal

import numpy as np
import pytest

import tfseqgen as tsg
from tests.engine import cases

resource = pytest.importorskip("resource")


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["words.keras", "export", "vectors.txt", "statistics.npz"])
def test_the_earlier_file_stays_whole(name, skip_gram, tmp_path):
    statistics = tsg.metrics.Statistics.of(np.eye(30))
    writers = [skip_gram.save, skip_gram.export, skip_gram.save_vectors, statistics.save]
    write = writers["wevs".index(name[0])]
    write(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(tsg.InputError, match=f"{name}: cannot write"), room_for(2000):
        write(tmp_path / name)
    assert contents(tmp_path) == before


def test_training_goes_on_without_its_checkpoint(tmp_path):
    model, data = cases.classifier()
    model.compile(run_eagerly=True)
    with pytest.warns(tsg.InputWarning, match="cannot write.*training goes on"), room_for(2000):
        model.fit(*data, callbacks=[tsg.callbacks.Checkpoint(tmp_path)], verbose=0)
    assert not contents(tmp_path)


def test_training_goes_on_without_its_logs(tmp_path):
    model, data = cases.classifier()
    model.compile(run_eagerly=True)
    hooks = [tsg.callbacks.ScalarLogs(tmp_path)]
    with pytest.warns(tsg.InputWarning, match="cannot write the logs"), room_for(200):
        assert len(model.fit(*data, epochs=5, callbacks=hooks, verbose=0).epoch) == 5


def test_a_corpus_with_no_room_names_the_cure():
    with pytest.raises(tsg.InputError, match="TMPDIR"), room_for(2000):
        tsg.text.Lines(["a" * 2**21])
