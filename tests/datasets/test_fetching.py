import functools
import hashlib
import http.server
import threading

import pytest

import tfseqgen as tsg
from tfseqgen.datasets import fetching

LOADERS = {
    "multi30k": (lambda **x: tsg.datasets.multi30k("valid", target="de", **x), (["a b"], ["a b"])),
    "viggo": (lambda **x: tsg.datasets.viggo_csv("valid", **x).read_text(), "a b"),
    "coco": (lambda **x: tsg.datasets.coco_captions("seqgan", **x), ["a b"]),
    "wordsim": (lambda **x: tsg.datasets.similarities("simlex", **x), [("a", "b", 1)]),
    "entailment": (lambda **x: tsg.datasets.entailments(direction=True, **x), [("a", "b", 1)]),
    "lexsub": (tsg.datasets.substitutions, [("a b", 0, ["c"], {"c": 2})]),
}
CONTENTS = {
    "wordsim/": "a b 1",
    "entailment/": "a\tb\tTrue",
    ".preprocessed": "a.n\t1\t0\ta b",
    ".candidates": "a.n::c",
    ".gold": "a.n 1 :: c 2;",
    "": "a b",
}


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A mirror on loopback with a small stand-in at each file's real path."""
    root, small = tmp_path / "served", {}
    for name, source in fetching.sources().items():
        data = next(text for part, text in CONTENTS.items() if part in name).encode()
        (root / source["path"]).parent.mkdir(parents=True, exist_ok=True)
        (root / source["path"]).write_bytes(data)
        small[name] = source | {"sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    monkeypatch.setattr(fetching, "sources", lambda: small)
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=root)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("TFSEQGEN_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("TFSEQGEN_DATA", raising=False)
        yield root
        server.shutdown()


@pytest.mark.parametrize("name", LOADERS)
def test_a_set_is_fetched_once_and_the_cache_serves_as_a_folder(name, served, tmp_path, capsys):
    load, expected = LOADERS[name]
    assert load() == expected and "Fetching http://127.0.0.1" in capsys.readouterr().err
    cache = tmp_path / "cache" / "tfseqgen"
    assert load() == load(folder=cache) == load(folder=cache / name) == expected
    assert not capsys.readouterr().err


def test_a_clone_serves_as_a_folder_and_a_wrong_folder_is_named(served, monkeypatch):
    (clone,) = (served / "multi30k" / "dataset").iterdir()
    monkeypatch.setenv("TFSEQGEN_DATA", str(clone))
    assert tsg.datasets.multi30k("test") == (["a b"], ["a b"])
    with pytest.raises(tsg.InputError, match="holds none of coco/train"):
        tsg.datasets.coco_captions()


def test_a_changed_file_is_never_kept_and_a_damaged_cache_is_mended(served, tmp_path):
    cached = tmp_path / "cache" / "tfseqgen" / "coco" / "train.txt"
    (original,) = served.rglob("image_coco.txt")
    tsg.datasets.coco_captions()
    cached.write_text("a")
    assert tsg.datasets.coco_captions() == ["a b"]
    cached.unlink()
    original.write_text("a b and more")
    with pytest.raises(tsg.InputError, match=r"image_coco\.txt: has another checksum"):
        tsg.datasets.coco_captions()
    original.unlink()
    with pytest.raises(tsg.InputError, match="cannot fetch: HTTP Error 404"):
        tsg.datasets.coco_captions()
    assert not cached.exists()
