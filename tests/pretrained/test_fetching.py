"""Loading from a hub that is down, or breaks off, and from a clone without its large files."""

import hashlib
import http.server
import json
import shutil
import threading

import pytest
from huggingface_hub import constants

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tfseqgen.generation.loading import load_generator

COMMIT = "1" * 40


class Mirror(http.server.BaseHTTPRequestHandler):
    """Serves the tiny checkpoints as `tiny/NAME`. Its 404 names no commit."""

    def do_HEAD(self):
        self.server.requests += 1
        if self.server.fault == "hangs up":
            return b""
        parts = self.path.strip("/").split("/")
        path = FOLDER.joinpath(*parts[1:2], *parts[4:])
        if self.server.fault == "overloaded" or not path.is_file():
            self.send_error(503 if self.server.fault == "overloaded" else 404)
            return b""
        body = path.read_bytes()
        self.send_response(200)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return b"" if self.server.fault == path.name else body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.fault, server.requests, server.waits = None, 0, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", server.waits.append)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("fault", ["hangs up", "overloaded"])
def test_a_full_cache_loads_after_one_request_to_a_hub_that_is_down(hub, fault):
    files = load_generator("hf://tiny/llama").source_tokenizer.files
    hub.fault, hub.requests = fault, 0
    assert load_generator("hf://tiny/llama").source_tokenizer.files == files
    assert (hub.requests, hub.waits) == (1, [])


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_broken_transfer_is_named(hub, file):
    hub.fault = file
    with pytest.raises(tsg.InputError, match=r"tiny/t5: .*the transfer failed \(peer closed"):
        load_generator("hf://tiny/t5")


def test_offline_a_file_that_was_never_fetched_is_named(hub, tmp_path, monkeypatch):
    load_generator("hf://tiny/llama")
    cache = tmp_path / "models--tiny--llama"
    snapshot = cache / "snapshots" / COMMIT
    listing = {x.name: {"size": 1, "blob_id": "0"} for x in snapshot.iterdir()}
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    cause = "HF_HUB_OFFLINE is set, and these files were never fetched: chat_template.jinja"

    (snapshot / "chat_template.jinja").unlink()
    with pytest.warns(tsg.InputWarning, match=rf"{cause}\. "):
        load_generator("hf://tiny/llama")

    (snapshot / "model.safetensors").unlink()
    with pytest.raises(tsg.InputError, match=f"{cause}, model.safetensors"):
        load_generator("hf://tiny/llama")

    (cache / "trees").mkdir()  # As `hf download` leaves it.
    (cache / f"trees/{COMMIT}.json").write_text(json.dumps({"format_version": 1, "files": listing}))
    with pytest.raises(tsg.InputError, match=r"chat_template\.jinja is not in the cache, and HF_"):
        load_generator("hf://tiny/llama")


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_git_lfs_pointer_is_named(file, tmp_path):
    clone = shutil.copytree(FOLDER / "t5", tmp_path / "t5")
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 242043056\n"
    (clone / file).write_text(pointer)
    with pytest.raises(tsg.InputError, match=f"{file} is a Git LFS pointer.*git lfs pull"):
        load_generator(clone)
