import json
import runpy
import subprocess
import sys

import pytest

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.tiny import SOURCES, TARGETS, tiny_model
from tfseqgen.models import LanguageModel, Seq2Seq
from tfseqgen.samplers import Greedy

ODD = [
    "",
    "a DOG <s> runs.",
    "Brennan  paid 374 at https://a.org/b.",
    "THE DOG SLEEPS.",
    "---",
    "é ☃",
]


def run(folder, texts):
    return runpy.run_path(folder / "run_model.py")["Model"](folder).generate(texts)


@pytest.mark.filterwarnings("ignore:.*were cut")
def test_the_script_translates_without_tensorflow_in_both_precisions(translator, tmp_path):
    translator.export(tmp_path / "full", format="ctranslate2")
    assert run(tmp_path / "full", SOURCES + ODD) == translator.generate(SOURCES + ODD)
    translator.export(tmp_path / "small", format="ctranslate2", quantization="int8")
    full, small = ((tmp_path / name / "model.bin").stat().st_size for name in ("full", "small"))
    assert small < 0.6 * full
    # How much int8 rounds off depends on the processor.
    assert sum(map(str.__eq__, run(tmp_path / "small", SOURCES), TARGETS)) > len(TARGETS) / 2
    command = [sys.executable, "-X", "importtime", tmp_path / "full" / "run_model.py"]
    done = subprocess.run(command, input="\n".join(SOURCES).encode(), capture_output=True)
    assert done.stdout.decode().splitlines() == TARGETS and b"tensorflow" not in done.stderr


@pytest.mark.parametrize(
    "settings",
    [
        {"tokens": "pass-through", "domains": ["en", "fr"]},
        {"tokens": "subword", "lowercase": True},
        {"tokens": "character", "decoder_only": True},
    ],
)
def test_our_transformers_write_the_same_text(settings, tmp_path):
    model = tsg.models.for_corpus(SOURCES, TARGETS, width=16, depth=2, max_length=40, **settings)
    for weight in model.trainable_weights:  # So that the output depends on the input.
        weight.assign(3 * weight)
    model.export(tmp_path, format="ctranslate2")
    expected = model.generate(SOURCES + ODD[:-1])
    assert run(tmp_path, SOURCES + ODD[:-1]) == expected and len(set(expected)) > 3


def test_a_language_model_goes_on_from_its_prompt(tmp_path):
    model, prompts = tiny_model(LanguageModel, max_length=6), ["", "a", "b new a"]
    model.export(tmp_path, format="ctranslate2")
    assert run(tmp_path, prompts) == model.generate(prompts, sampler=Greedy())


@pytest.mark.parametrize("name", checkpoints.GENERATORS)
def test_pretrained_families_write_what_transformers_does(name, tmp_path):
    model = checkpoints.load(name, max_length=checkpoints.NEW_TOKENS, chat=False)
    model.export(tmp_path, format="ctranslate2")
    assert run(tmp_path, checkpoints.SOURCES) == checkpoints.ANSWERS[name]["greedy"]


@pytest.mark.parametrize(
    ("settings", "flag"),
    [({"architecture": "recurrent"}, "--architecture transformer"), ({"copy": True}, "--tokens")],
)
def test_what_it_cannot_express_is_refused_with_the_flag_to_train_with(settings, flag, tmp_path):
    with pytest.raises(tsg.InputError, match=flag):
        tiny_model(Seq2Seq, **settings).export(tmp_path / "out", format="ctranslate2")
    assert not list(tmp_path.iterdir())


def test_it_replaces_only_its_own_export(translator, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(tsg.InputError, match="would be lost"):
        translator.export(tmp_path, format="ctranslate2")
    for _ in range(2):
        translator.export(tmp_path / "out", format="ctranslate2")
    assert json.loads((tmp_path / "out" / "tfseqgen.json").read_text())["format_version"] == 2
    with pytest.raises(tsg.InputError, match="chosen in generate"):
        translator.export(tmp_path / "out", format="ctranslate2", min_length=3)
