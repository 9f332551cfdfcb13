"""A CTranslate2 folder as a model, in Python and in the commands."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pretrained import checkpoints
from tests.pretrained.newer_checkpoints import load
from tests.tiny import SOURCES, TARGETS
from tfseqgen.cli import main
from tfseqgen.models import ExportedGenerator
from tfseqgen.ops.graphs import eagerly
from tfseqgen.samplers import Beam, Random

RELEASED = Path(__file__).parents[1] / "promises" / "files" / "2" / "ctranslate2"
PROMPTS = [*checkpoints.SOURCES, checkpoints.ANSWERS["conversation"][:3]]
pytestmark = pytest.mark.xdist_group("exported")


@pytest.fixture(scope="module")
def chatbot(tmp_path_factory):
    model, folder = load("llama3", max_length=10), tmp_path_factory.mktemp("export")
    model.export(folder, format="ctranslate2")
    return model, folder


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"repetition_penalty": 1.5, "max_length": 6},
        {"no_repeat_ngram_size": 1},
        {"min_length": 10},
    ],
)
def test_it_answers_as_the_model_does(chatbot, options):
    model, exported = chatbot[0], ExportedGenerator(chatbot[1])
    ours, theirs = (x.generate_scored(PROMPTS, **options) for x in (model, exported))
    for (own,), (their,), prompt in zip(ours, theirs, PROMPTS, strict=True):
        assert (their.text, their.finish_reason) == (own.text, own.finish_reason)
        assert "".join(exported.stream(prompt, **options)) == own.text
        if not options:
            assert their.log_prob == pytest.approx(own.log_prob, abs=1e-3)


@pytest.mark.parametrize("name", ["mbart50", "nllb"])
def test_forced_tokens_count_in_the_length_and_the_log_probability(name):
    model = load(name, max_length=8)
    exported = ExportedGenerator.of(model, quantization="float32")
    for limit in (8, 5):
        with eagerly():
            ((own,),) = model.generate_scored(["the dog"], max_length=limit)
        ((their,),) = exported.generate_scored(["the dog"], max_length=limit)
        assert (their.text, their.log_prob) == (own.text, pytest.approx(own.log_prob, abs=1e-3))


def test_a_beam_reports_the_models_log_probability(translator, tmp_path):
    exported = ExportedGenerator.of(translator, quantization="float32")
    ours, theirs = (x.generate_scored(SOURCES, sampler=Beam(3)) for x in (translator, exported))
    assert [x.text for (x,) in theirs] == TARGETS
    assert [x.log_prob for (x,) in theirs] == pytest.approx([x.log_prob for (x,) in ours], rel=0.02)


def test_a_seed_repeats_and_a_stop_string_cuts(chatbot):
    exported = ExportedGenerator(chatbot[1])
    first, again, other = (exported.generate(PROMPTS, sampler=Random(seed=x)) for x in (1, 1, 2))
    assert first == again != other
    (whole,) = exported.generate(PROMPTS[:1])
    stop = whole[4:6]
    assert exported.generate(PROMPTS[:1], stop=stop) == [whole.partition(stop)[0]]
    assert "".join(exported.stream(PROMPTS[0], stop=stop)) == whole.partition(stop)[0]


def test_the_commands_load_no_tensorflow_and_run_none_of_the_folders_code(chatbot, tmp_path):
    folder = shutil.copytree(chatbot[1], tmp_path / "export")
    for script in folder.glob("*.py"):
        script.write_text("raise SystemExit(9)")
    (tmp_path / "in.txt").write_text("the dog\n")
    (expected,) = ExportedGenerator(chatbot[1]).generate(["the dog"])
    commands = [
        ["generate", "export", "--input", "in.txt", "--json"],
        ["chat", "export", "--system", "a cat", "--top-k", "5"],
        ["rate", "export", "--input", "in.txt", "--out", "ratings.jsonl"],
    ]
    script = (
        "import io, sys; from tfseqgen.cli import main\n"
        f"for command in {commands}:\n"
        "    sys.stdin = io.TextIOWrapper(io.BytesIO(b'3\\n')); assert main(command) == 0\n"
        "assert 'tensorflow' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout.splitlines()[0])["text"] == expected
    assert json.loads((tmp_path / "ratings.jsonl").read_text())["score"] == 3


def test_generate_makes_an_export_for_the_run(translator, tmp_path, monkeypatch, capsys):
    translator.save(tmp_path / "model.keras")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(SOURCES).encode())))
    assert main(["generate", str(tmp_path / "model.keras"), "--quantization", "float32"]) == 0
    assert capsys.readouterr().out.splitlines() == TARGETS


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["generate", "--ban", "a"], "--ban does not work in CTranslate2"),
        (["generate", "--no-chat"], "was fixed when the export was written"),
        (["export", "elsewhere"], "is an export, which only generate, chat and rate take"),
    ],
)
def test_mistakes_are_named(chatbot, command, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([command[0], str(chatbot[1]), *command[1:]]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*inputs were cut")
@pytest.mark.parametrize("name", ["pass_through", "words", "chat"])
def test_an_export_of_the_last_release_answers_as_it_did(name):
    expected = json.loads((RELEASED / "expected.json").read_text(encoding="utf-8"))
    assert ExportedGenerator(RELEASED / name).generate(expected["inputs"]) == expected[name]
