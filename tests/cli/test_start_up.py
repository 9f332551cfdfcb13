"""TensorFlow loads only when it is needed, and Keras then knows our classes."""

import importlib
import os
import subprocess
import sys

import keras
import pytest

import tfseqgen as tsg
from docs import reference
from tests.promises.test_stored_files import FILES
from tfseqgen.cli.start_up import prepare_tensorflow
from tfseqgen.cli.strategies import _own_address
from tfseqgen.recipes.generating import GenerateSettings
from tfseqgen.registry import saved_classes

WITHOUT_TENSORFLOW = """
import gc, os, sys

environment, finders = dict(os.environ), len(sys.meta_path)
import tfseqgen

assert len(sys.meta_path) == finders + 1  # The hook that tells Keras our classes.
assert os.environ.keys() - environment.keys() <= {"TF_NUM_INTEROP_THREADS"}

from tfseqgen.cli import COMMANDS, main

for command in ["", *COMMANDS]:
    assert main(f"{command} --help".split()) == 0
assert not {"numpy", "scipy", "matplotlib"} & sys.modules.keys()
for line in [
    "train",
    "train --out m.keras",
    "train --target fr --out m.keras --minutes -1",
    "train --target fr --out m.keras --beam 2",
    "tune in.keras --source en --reward bleu --dpo --out m.keras",
    "generate in.keras --n-best 2 --json",
    "align --source en",
    "unpaired style en fr --out m.keras --length 3",
    "images en",
]:
    assert main(line.split()) == 2, line
assert main("score fr en --references fr --sources en --report report.html".split()) == 0
assert not {"tensorflow", "keras"} & sys.modules.keys()

import keras

assert keras.saving.load_model(sys.argv[1]).classes == (0, 1) and gc.isenabled()
"""


def test_help_mistakes_and_scores_need_no_tensorflow_and_keras_may_come_later(tmp_path, request):
    for name in ("en", "fr"):
        (tmp_path / name).write_text(f"one {name}\ntwo\nthree\nfour\n", encoding="utf-8")
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, FILES / "1" / "classifier.keras"]
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    del environment["TF_CPP_MIN_LOG_LEVEL"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


KERAS_FIRST_ON_ONE_THREAD = """
import sys, keras, tensorflow as tf

tf.config.threading.set_inter_op_parallelism_threads(1)
import tfseqgen as tsg

print(keras.saving.load_model(sys.argv[1]).classes)

lengths = tf.function(lambda texts: tf.strings.length(texts))
reward = tsg.objectives.Reinforce(lambda samples: lengths(tf.constant(samples.outputs)).numpy())
model = tsg.models.LanguageModel(tsg.text.WordTokenizer(["a"]), width=4, depth=1, max_length=3)
trainer = tsg.Trainer(model, [reward])
trainer.compile()
print(trainer.fit(["a"], epochs=2, verbose=0).epoch)
"""


def test_keras_may_come_first_and_a_reward_that_runs_a_graph_needs_no_spare_thread(request):
    """Each needs a new process, and they share one because TensorFlow is slow to start."""
    command = [sys.executable, "-c", KERAS_FIRST_ON_ONE_THREAD, FILES / "1" / "classifier.keras"]
    folder = request.config.rootpath
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.stdout == "(0, 1)\n[0, 1]\n", done.stderr


def test_the_registry_names_every_saved_class():
    assert dict(reference.exported())  # Imports all of them.
    named = {
        f"tfseqgen>{name}": getattr(importlib.import_module(module), name)
        for module, name in saved_classes()
    }
    registered = keras.saving.get_custom_objects()
    assert named.keys() == {name for name in registered if name.startswith("tfseqgen>")}
    assert named.items() <= registered.items()


@pytest.mark.parametrize("index", ["1", '"1"'])
def test_tf_config_is_read_as_tensorflow_reads_it(index, monkeypatch):
    task = f'{{"type": "worker", "index": {index}}}'
    monkeypatch.setenv("TF_CONFIG", f'{{"cluster": {{"worker": ["a:1", "b:2"]}}, "task": {task}}}')
    assert _own_address() == "b:2"
    monkeypatch.setenv("TF_CONFIG", f'{{"cluster": {{"worker": ["a:1"]}}, "task": {task}}}')
    with pytest.raises(tsg.InputError, match="needs TF_CONFIG"):
        _own_address()


@pytest.mark.parametrize(
    ("cores", "model", "before", "after"),
    [
        (2, "m.keras", None, "1"),
        (2, "m.keras", "2", "2"),
        (2, "hf://owner/name", None, None),
        (8, "m.keras", None, None),
    ],
)
def test_small_ops_get_one_thread_on_two_cores_unless_the_user_has_chosen(
    monkeypatch, cores, model, before, after
):
    name = "TF_NUM_INTRAOP_THREADS"
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(os, "environ", environment := {name: before} if before else {})
    prepare_tensorflow(GenerateSettings(model))
    assert environment.get(name) == after
