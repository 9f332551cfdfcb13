import hashlib
import http.server
import pickle
import shutil
import socket
import threading

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, changed_copy, load, shared


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gpt2", {"model_type": "mamba"}, "'mamba' is not known. The generators are bart, "),
        ("llama", {"rope_scaling": {"factor": 2}}, "rope_scaling"),
        ("llama", {"rope_parameters": {"rope_type": "yarn"}}, "'yarn' is not implemented"),
        ("llama", {"hidden_act": "mish"}, "'mish' is not implemented"),
        ("llama", {"auto_map": {"AutoModel": "mine.Model"}}, "never run"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"hidden_size": None}, "lacks the setting 'hidden_size'"),
        ("llama", {"num_hidden_layers": 3}, "lacks the weight model.layers.2"),
        ("llama", {"num_hidden_layers": 1}, "does not use: layers.1"),
        ("llama", {"intermediate_size": 13}, r"gate_proj.weight has the shape \(12, 16\)"),
        ("gpt2", {"tie_word_embeddings": False}, "lacks the weight lm_head.weight"),
        ("gpt2", {"guidance_scale": 1.2, "file": "generation_config.json"}, "guidance_scale"),
        ("bert", {}, "is an encoder"),
    ],
)
def test_what_is_not_implemented_or_does_not_fit_is_refused_by_name(
    name, settings, message, tmp_path
):
    with pytest.raises(tsg.InputError, match=f"{name}: .*{message}"):
        tsg.models.from_pretrained(changed_copy(name, tmp_path, **settings))


def test_damaged_weights_are_refused_and_a_pickle_runs_nothing(tmp_path):
    class Payload:
        def __reduce__(self):
            return shutil.rmtree, (str(tmp_path),)

    folder = changed_copy("gpt2", tmp_path)
    path = folder / "model.safetensors"
    weights = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file({x: y.astype(np.int8) for x, y in weights.items()}, path)
    with pytest.raises(tsg.InputError, match="quantised"):
        tsg.models.from_pretrained(folder)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(tsg.InputError, match=r"model\.safetensors is damaged"):
        tsg.models.from_pretrained(folder)
    path.unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(tsg.InputError, match=r"asks to run shutil\.rmtree"):
        tsg.models.from_pretrained(folder)
    assert folder.exists()


def test_a_chat_template_stays_in_its_sandbox(tmp_path):
    folder = changed_copy("llama", tmp_path)
    (folder / "chat_template.jinja").write_text("{{ messages.__class__.__mro__ }}")
    with pytest.raises(tsg.InputError, match="unsafe"):
        tsg.models.from_pretrained(folder, chat=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: load("gpt2", chat=True), "no chat template"),
        (lambda: load("gpt2", max_length=60, max_source_length=60), "96 positions"),
        (lambda: load("gpt2", lora_alpha=2), "needs a lora_rank"),
        (lambda: load("gpt2", lora_rank=4).load_adapters(FOLDER / "llama_adapters"), "lora_rank=2"),
        (lambda: load("gpt2", lora_rank=2).load_adapters(FOLDER / "llama_adapters"), "no place"),
        (lambda: shared("t5").export(FOLDER / "gpt2" / "..", format="transformers"), "be lost"),
        (lambda: shared("t5").log_prob(["a"]), "needs targets"),
        (lambda: tsg.models.load(FOLDER / "t5"), "from_pretrained opens it"),
        (lambda: shared("llama").log_prob([[{"role": "user", "content": "a"}]]), "no turn of"),
        (lambda: shared("llama").generate([[{"role": "user"}]]), "a role and a content"),
        (lambda: tsg.models.from_pretrained("google/flan-t5-small"), "hf://OWNER/NAME"),
        (lambda: tsg.models.TextClassifier.from_pretrained(FOLDER / "xlm_roberta"), "no class"),
        (lambda: tsg.models.RewardModel.from_pretrained(FOLDER / "t5"), "is a generator"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(tsg.InputError, match=message):
        call()


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves the tiny checkpoints as `tiny/NAME`."""

    def do_HEAD(self):
        if "/resolve/" not in self.path:
            self.send_error(404)
            return b""
        owner, name, _, revision, *file = self.path.strip("/").split("/")
        path = FOLDER.joinpath(name, *file)
        status, fault = 200, None
        if owner != "tiny":
            status, fault = {"gated": (403, "GatedRepo")}.get(owner, (404, "RepoNotFound"))
        elif revision not in ("main", "1" * 40):
            status, fault = 404, "RevisionNotFound"
        elif not path.is_file():
            status, fault = 404, "EntryNotFound"
        body = b"" if fault else path.read_bytes()
        self.send_response(status)
        self.send_header(
            "X-Error-Code" if fault else "ETag", fault or hashlib.sha256(body).hexdigest()
        )
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


def test_the_hub_is_cached_and_each_failure_has_its_own_message(tmp_path, monkeypatch):
    def point_to(port):
        template = f"http://127.0.0.1:{port}" + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    def refusal(name):
        with pytest.raises(tsg.InputError) as caught:
            tsg.models.from_pretrained(f"hf://{name}")
        return str(caught.value)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda _: None)  # The client waits between its retries.
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        point_to(server.server_port)
        assert (
            tsg.models.from_pretrained("hf://tiny/flan_t5").backbone.origin == "hf://tiny/flan_t5"
        )
        assert "no such model" in refusal("nobody/gpt2")
        assert "is gated" in refusal("gated/gpt2")
        assert "no such revision" in refusal("tiny/gpt2@old")
        assert "not a model's name" in refusal("a/b/c")
        server.shutdown()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_to(deaf.getsockname()[1])
        assert "cannot be reached" in refusal("tiny/gpt2")
        assert tsg.models.from_pretrained("hf://tiny/flan_t5").max_length == 256
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "HF_HUB_OFFLINE" in refusal("tiny/gpt2")
