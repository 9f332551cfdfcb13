"""A model records how it was made, and tells nothing of the data or the machine."""

import dataclasses
import hashlib
import json
import subprocess
import sys
import zipfile

import keras
import markdown_it
import pytest
import yaml

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, load
from tests.promises.state import briefly
from tests.promises.test_stored_files import FILES
from tests.tiny import SOURCES, TARGETS, tiny_model
from tfseqgen.cli import main
from tfseqgen.engine.public_names import public_name, public_text
from tfseqgen.engine.records.fits import parent_of
from tfseqgen.engine.records.record import Data, Record, RunRecord

HOSTILE = "\x1b[2J\x9b\u202e\n```\n# <script>"


@pytest.fixture(autouse=True)
def quickly():
    with briefly():
        yield


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def config_in(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()


def test_commands_record_their_runs_and_those_of_the_parent(tmp_path):
    source, first, second = (tmp_path / name for name in ("en", "first.keras", "second.keras"))
    source.write_text("\n".join(SOURCES), encoding="utf-8")
    (tmp_path / "mine.py").write_text("def short(s): return [-len(x) for x in s.outputs]\n")
    tiny = {"width": 8, "depth": 1, "max_length": 9, "epochs": 1, "verbose": 0}
    tsg.recipes.train(source, TARGETS, out=first, learning_rate=0.02, seed=3, **tiny)
    reward = f"{tmp_path}/mine.py:short"
    (table := tmp_path / "prompts.csv").write_text("\n".join(["prompt", *SOURCES]), "utf-8")
    tsg.recipes.tune(first, data=table, reward=reward, epochs=1, out=second, verbose=0)

    train, tune = tsg.recipes.show(second).record.runs
    assert (train.command, train.version, train.seed) == ("train", tsg.__version__, 3)
    in_force = {"learning_rate": 0.02, "width": 8, "heads": 4, "dropout": 0.1, "optimizer": "Muon"}
    assert in_force.items() <= train.settings.items() and train.scores and train.parent is None
    assert (train.data[0].name, train.data[0].sha256) == ("en", sha256(source))
    assert (tune.parent.name, tune.parent.sha256) == ("first.keras", sha256(first))
    assert (tune.settings["reward"], tune.seed) == (["mine.py:short"], 0)
    assert tune.settings["Reinforce.kl_weight"] > 0
    files = {data.name: data.sha256 for data in tune.data if data.name}
    assert files == {"prompts.csv": sha256(table), "mine.py": sha256(tmp_path / "mine.py")}
    assert tmp_path.name not in config_in(second) and "dog" not in str(tune) + str(train)

    optimizer = json.loads(config_in(first))["compile_config"]["optimizer"]["config"]
    assert optimizer["learning_rate"] == pytest.approx(0.02)
    loaded = tsg.models.load(first)
    loaded.fit(SOURCES, TARGETS, verbose=0)  # At that rate, it would forget what it has learned.
    assert loaded.record.runs[-1].settings["learning_rate"] < 0.001
    assert loaded.record.runs[-1].parent == tune.parent


def test_each_fit_is_a_run_that_knows_its_texts_by_a_hash(tmp_path):
    class Lookup:
        def __init__(self, answers, phrase):
            self.answers, self.phrase = answers, phrase

        def __call__(self, samples):
            return [len(text) for text in samples.outputs]

    keras.utils.set_random_seed(7)
    model = tiny_model()
    model.compile()
    for sources in (["a b"], tsg.text.Lines(["a b"]), ["b a"]):
        model.fit(sources, ["b"], verbose=0)
    reward = Lookup({"secret": "secret"}, "a secret")
    trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(reward)])
    trainer.compile()
    trainer.fit(["a"], verbose=0)
    model.copy().save(tmp_path / "model.keras")

    runs = keras.saving.load_model(tmp_path / "model.keras").record.runs
    assert runs == model.record.runs == tsg.recipes.show(trainer).record.runs
    assert runs[0].data == runs[1].data != runs[2].data and runs[0].seed == 7
    assert runs[3].settings["objectives"] == ["Reinforce"] and "secret" not in str(runs)


def test_a_scorer_knows_the_encoder_or_the_generator_that_it_began_as():
    assert parent_of(tsg.models.RewardModel.from_pretrained(FOLDER / "bert")).name == "bert"
    generator = tiny_model()
    generator.record = Record((RunRecord(command="train"),))
    assert tsg.models.RewardModel.from_generator(generator).record == generator.record


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("/home/ada/my data/train.csv", "train.csv"),
        ("C:\\Users\\ada\\mine.py:short=2", "mine.py:short=2"),
        ("similarity:/home/ada/encoder/=0.5", "similarity:encoder=0.5"),
        ("/home/ada/classifier/:POSITIVE", "classifier:POSITIVE"),
        ("fluency:hf://owner/model@main", "fluency:hf://owner/model@main"),
        ("http://ada:pass/word@localhost:8080/v1", "http://localhost:8080"),
        ("file:///home/ada/model.keras", "model.keras"),
        ("length:12", "length:12"),
    ],
)
def test_a_name_loses_its_directory_and_credentials(name, public):
    assert public_name(name) == public
    assert public_text(f"By {name} 1/2 rose.", [name]) == f"By {public} 1/2 rose."


def test_a_sentence_loses_the_directories_of_unknown_paths():
    assert public_text("(/home/ada/a.py:f) hf://a/b/c") == "(a.py:f) hf://a/b/c"


@pytest.mark.parametrize("path", sorted(FILES.glob("[12]/**/*.keras")), ids=lambda x: x.stem)
def test_a_released_file_says_what_it_lacks(path):
    if "format_version" not in json.loads(config_in(path))["config"]:
        with pytest.raises(tsg.InputError, match="not a tfseqgen model"):
            tsg.recipes.show(path)
    else:
        assert "tfseqgen 0.1.0\n" in (shown := str(tsg.recipes.show(path)))
        assert "runs      not recorded" in shown


def test_show_needs_no_tensorflow():
    code = "import sys, tfseqgen.cli as c; c.main(); assert 'tensorflow' not in sys.modules"
    line = [sys.executable, "-c", code, "show", "builtin://translator", "--json"]
    shown = subprocess.run(line, check=True, capture_output=True)
    assert json.loads(shown.stdout)["settings"]["width"] == 192


def test_a_record_is_only_text_in_a_terminal_and_a_damaged_one_is_refused(tmp_path, capsys):
    model, path = tiny_model(), str(tmp_path / "model.keras")
    run = RunRecord(
        command=HOSTILE, verdict=HOSTILE, scores={HOSTILE: 1}, data=(Data("a", HOSTILE),)
    )
    model.record = Record((run,))
    model.save(path)
    assert main(["show", path]) == main(["show", path, "--json"]) == 0
    lines = capsys.readouterr().out.split("\n")
    assert all(map(str.isprintable, lines)) and json.loads(lines[-2])["runs"] == [run.to_dict()]

    model.record = Record((dataclasses.replace(run, scores=[1]),))
    model.save(path)
    assert main(["show", path]) == 2 and "the file is damaged" in capsys.readouterr().err


def test_a_transformers_export_has_a_card_that_is_kept_once_it_is_edited(tmp_path):
    model, card = load("gpt2", lora_rank=1), tmp_path / "README.md"
    model.compile()
    model.fit(["a"], ["b"], verbose=0)
    (run,) = model.record.runs
    assert (run.parent.name, run.parent.hashed) == ("gpt2", "weights")
    model.record = Record((dataclasses.replace(run, verdict=HOSTILE),))
    model.backbone.origin = "hf://owner/true@main"
    for _ in range(2):
        model.export(tmp_path, format="transformers")

    _, front_matter, body = card.read_text(encoding="utf-8").split("---\n", 2)
    assert yaml.safe_load(front_matter)["base_model"] == "owner/true"
    page = markdown_it.MarkdownIt().render(body)
    assert "&lt;script&gt;" in page and "<script>" not in page and page.count("<h1>") == 1
    assert "lora_rank=1" in page and run.data[0].sha256[:16] in page
    card.write_bytes(card.read_bytes() + b"Mine.\n")
    with pytest.raises(tsg.InputError, match="has been edited"):
        model.export(tmp_path, format="transformers")
