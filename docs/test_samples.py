"""Runs the code of the README, of the manual and of `examples/`: `pytest docs -n 2`.

A page's blocks run in order, in a folder of small stand-in files, with every `fit` cut to a few
steps. A block that needs other machines has `<!-- not run -->` on the line above it, and one
that begins with `# NAME.py` is saved as that file.
"""

import contextlib
import gzip
import io
import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import tfseqgen as tsg  # isort: skip  (it sets TensorFlow up)

import keras
import numpy as np
import pytest
from PIL import Image

from tests.images.seeded import seeded_state
from tests.tiny import tiny_model
from tfseqgen.cli import main
from tfseqgen.images import inception_weights
from tfseqgen.pretrained.hub_snapshot import HubSnapshot

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
HERE_DOCUMENT = re.compile(r"^cat > (\S+) <<'END'\n(.*?)^END$", re.MULTILINE | re.DOTALL)
SCRIPT = re.compile(r"# (\w+\.py)\n")
PAGES = [
    path
    for path in [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/*.md")),
        *ROOT.glob("saved_models/*.md"),
    ]
    if BLOCK.search(path.read_text(encoding="utf-8"))
]
pytestmark = pytest.mark.filterwarnings("ignore")  # So few steps are cause for many a warning.


def tiny_config(snapshot):
    kinds = {"flan": "flan_t5", "SmolLM2": "llama", "MiniLM": "bert", "sst-2": "distilbert"}
    kinds |= {"google-t5": "t5", "xlm": "xlm_roberta", "gpt2": "gpt2"}
    kinds |= {"bart-base": "t5"}  # The tiny BART has too few positions for an article.
    kinds |= {"LaBSE": "bert"}
    if "dinov2" in snapshot._repository:
        return ROOT / "tests" / "images" / "files" / "dinov2" / "config.json"
    (kind,) = (kind for word, kind in kinds.items() if word in snapshot._repository)
    return ROOT / "tests" / "pretrained" / "files" / kind / "config.json"


@pytest.fixture(autouse=True)
def briefly(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.set_random_seed(0)
    keras.config.set_max_epochs(1)
    keras.config.set_max_steps_per_epoch(2)
    # The hub's models are downloads, so tiny ones stand in for them.
    monkeypatch.setattr(HubSnapshot, "_fetch_config", tiny_config)
    monkeypatch.setattr(HubSnapshot, "fetch", lambda *_: None)
    yield
    keras.config.set_dtype_policy("float32")


@pytest.fixture
def stand_ins(monkeypatch):
    english, french = tsg.datasets.phrases(300)
    complaints, praise = tsg.datasets.reviews(300)
    articles, headlines = tsg.datasets.news(300)
    choices = [
        {"prompt": x, "chosen": y, "rejected": x} for x, y in zip(english, french, strict=True)
    ]
    files = {
        "train.en train.src prompts.txt multi30k/train.en": english,
        "train.fr train.tgt multi30k/train.fr": french,
        "test.en": english[:9],
        "test.fr baseline.txt tuned.txt samples.txt test.txt": french[:9],
        "english.txt": [f"{text} {number % 9}" for number, text in enumerate(english)],
        "french.txt": [f"{text} {number % 9}" for number, text in enumerate(french)],
        "complaints.txt new_complaints.txt train.neg test.neg": complaints,
        "praise.txt train.pos": praise,
        "rewritten.txt": praise[: len(complaints)],
        "articles.txt": articles,
        "headlines.txt": headlines,
        "corpus.txt news.txt wiki.txt.gz": tsg.datasets.topics(300),
        "tickets.csv": ["question;answer", *map(";".join, zip(english, french, strict=True))],
        "new.pairs pairs.txt crawled.txt": [f"{english[0]} ||| {french[0]}"],
        "source.tags": [" ".join("O" for _ in english[0].split())],
        "viggo/train.csv viggo/test.csv": [
            "mr,ref",
            *(f"name[{x}],{y}" for x, y in zip(english[:30], french, strict=False)),
        ],
        "preferences.jsonl": map(json.dumps, choices),
        "mine.py": ["def polite(samples): return ['please' in x for x in samples.outputs]"],
        "wordsim/EN-SIMLEX-999.txt": ["boat river 8", "boat loan 1", "bank loan 7"],
    }
    for names, lines in files.items():
        data = "\n".join(lines).encode()
        for path in map(Path, names.split()):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    images = np.random.default_rng(0).integers(0, 256, (2, 12, 8, 8, 3), np.uint8)
    for name, pixels in zip(("real", "generated"), images, strict=True):
        Path(name).mkdir()
        for number, image in enumerate(pixels):
            Image.fromarray(image).save(f"{name}/{number}.png")
    np.savez("generated.npz", images[1] / 127.5 - 1)
    words = sorted({word for text in english + french for word in text.split()})
    for name in ("model", "chatbot", "lm"):
        kind = tsg.models.LanguageModel if name == "lm" else tsg.models.Seq2Seq
        tiny_model(kind, words, max_length=16).save(f"{name}.keras")
    shutil.copytree(ROOT / "saved_models", "saved_models")
    monkeypatch.setenv("TFSEQGEN_DATA", ".")
    # The real weights are downloads.
    monkeypatch.setattr(inception_weights, "read_state_dict", lambda _: seeded_state())
    monkeypatch.setattr(inception_weights, "download_2015", lambda: "seeded")
    monkeypatch.setattr(
        inception_weights, "keras_weights", lambda _: inception_weights.weights_of_2015("seeded")
    )


def run_commands(block, monkeypatch):
    for name, text in HERE_DOCUMENT.findall(block):
        Path(name).write_text(text, encoding="utf-8")
    block = HERE_DOCUMENT.sub("", block)
    for line in block.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if "tfseqgen" not in words:
            continue
        typed = words[1] if words[0] == "echo" else "1\n5\n" * 10 + "q"
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{typed}\n".encode())))
        words = words[words.index("tfseqgen") + 1 :]
        words, out = (words[:-2], words[-1]) if ">" in words else (words, "output")
        with Path(out).open("w", encoding="utf-8") as stream, contextlib.redirect_stdout(stream):
            assert main(words) == 0, line


def run_page(page, monkeypatch):
    names = {"__name__": "__main__"}
    for is_marked, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if is_marked:
            continue
        if script := SCRIPT.match(code):
            Path(script[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_commands(code, monkeypatch)


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, monkeypatch):
    run_page(page, monkeypatch)


def test_each_method_links_to_the_file_that_defines_it():
    page = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    links = re.findall(r"\[`(\w+)`\]\(\.\./(\S+\.py)\)", page)
    assert links
    for name, path in links:
        assert re.search(rf"(def|class) {name}\b", (ROOT / path).read_text(encoding="utf-8")), name


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [path.name])
    runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out.strip()
