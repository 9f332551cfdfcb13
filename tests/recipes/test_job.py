"""A resumed recipe trains the model that it began, whatever today's defaults are."""

import os
import shutil
import signal
import threading
import warnings
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import load
from tests.promises.in_training import SOURCES, TARGETS, run_command
from tests.promises.state import briefly, killed_after
from tests.promises.test_stored_files import FILES
from tfseqgen.recipes.generator_settings import TEXT_SETTINGS
from tfseqgen.recipes.job import Job, resumes_older_run
from tfseqgen.recipes.reward_names import reward_digest
from tfseqgen.recipes.shared_settings import JobSettings
from tfseqgen.recipes.training.settings import TrainSettings

PAIRS = SOURCES, TARGETS
TINY = {"width": 4, "depth": 1, "heads": 1}


def new_job(folder, **given):
    return Job(JobSettings(checkpoint=folder, **given), {})


def fit(model, job, pairs=PAIRS):
    model.compile(run_eagerly=True)
    model.fit(*pairs, epochs=2, callbacks=job.callbacks, verbose=0)


def begin(model, job):
    with briefly(), killed_after(1), job.training():
        fit(model, job)


def test_a_new_model_is_built_from_the_checkpoint_and_not_from_later_defaults(tmp_path, capsys):
    job = new_job(tmp_path)
    begin(job.new_model(tsg.models.for_corpus, *PAIRS, tokens="character", **TINY), job)

    job = new_job(tmp_path)
    model = job.new_model(tsg.models.for_corpus, *PAIRS, tokens="word", width=8)
    assert isinstance(model.source_tokenizer, tsg.text.CharacterTokenizer)
    with job.training():
        fit(model, job)
    assert model.backbone.width == 4 and "Resumed from step 1" in capsys.readouterr().err

    for job, pairs in ((new_job(tmp_path), (TARGETS, SOURCES)), (new_job(tmp_path, seed=1), PAIRS)):
        assert job.new_model(tsg.models.for_corpus, *pairs, width=8).backbone.width == 8


def test_a_pretrained_model_takes_the_stored_settings_and_keeps_its_weights(tmp_path, capsys):
    job = new_job(tmp_path)
    begin(job.as_stored(load("gpt2", lora_rank=1, max_length=5)), job)

    job, same = new_job(tmp_path), load("gpt2", lora_rank=1, max_length=5)
    assert job.as_stored(same) is same
    model = job.as_stored(load("gpt2", lora_rank=1, max_length=7))
    assert model.max_length == 5
    with briefly():
        np.testing.assert_allclose(model.log_prob(*PAIRS), same.log_prob(*PAIRS), rtol=1e-6)
    with job.training():
        fit(model, job)
    assert "Resumed from step 1" in capsys.readouterr().err


def test_format_1_gets_its_words_and_never_passes_them_to_another_run(tmp_path):
    shutil.copytree(FILES / "1/in_training/runs/train.keras.checkpoint", tmp_path / "run")
    job = new_job(tmp_path / "run")
    model = job.new_model(tsg.models.for_corpus, *PAIRS, tokens="character", **TINY)
    assert isinstance(model.source_tokenizer, tsg.text.WordTokenizer)
    with pytest.raises(tsg.InputError, match="checkpoint of another run"), job.training():
        fit(model, job)


def test_an_unreadable_file_is_never_taken_for_format_1(tmp_path):
    (tmp_path / "notes.npz").write_bytes(b"junk")
    with warnings.catch_warnings(action="error"):
        job = new_job(tmp_path)
    model = job.new_model(tsg.models.for_corpus, *PAIRS, tokens="character", **TINY)
    assert isinstance(model.source_tokenizer, tsg.text.CharacterTokenizer)

    (tmp_path / "1-0123456789abcdef.npz").write_bytes(b"junk")
    with pytest.raises(tsg.InputError, match=r"abcdef\.npz: the checkpoint is damaged"):
        new_job(tmp_path)


def test_a_run_whose_batches_have_changed_goes_on_from_as_far_into_its_epoch(tmp_path):
    def steps_taken(batch_size, limit):
        job = new_job(tmp_path)
        model = job.new_model(tsg.models.for_corpus, *PAIRS, **TINY)
        model.compile(run_eagerly=True)
        with killed_after(limit), job.training():
            model.fit(*PAIRS, batch_size=batch_size, callbacks=job.callbacks, verbose=0)
        return int(model.optimizer.iterations.numpy())

    assert steps_taken(batch_size=2, limit=1) == 1
    assert steps_taken(batch_size=1, limit=9) == 1 + 2


@pytest.mark.parametrize("name", ["1/tune_ratings", "2/embed_split"])
def test_an_older_run_is_found_again_once_it_is_in_todays_format(name, tmp_path, capsys):
    release, command = name.split("/")
    runs = shutil.copytree(FILES / release / "in_training/runs", tmp_path / "runs")
    with briefly(), mock.patch.object(Job, "finish"):
        run_command(command, runs)
        assert "Resumed from step" in capsys.readouterr().err
        run_command(command, runs)
    fits = len(list(runs.glob(f"{command}.keras.checkpoint/*")))
    assert capsys.readouterr().err.count("Resumed from its end") == fits


def test_an_interrupt_ends_a_comparison_inside_its_graph_and_the_model_is_saved(tmp_path):
    @tf.function(autograph=False)
    def endless():
        return tf.while_loop(lambda count: count >= 0, lambda count: [count + 1], [0.0])

    endless.get_concrete_function()
    job = Job(JobSettings(out=tmp_path / "out.keras", export=tmp_path / "export"), {})
    model = tsg.models.for_corpus(*PAIRS, **TINY)
    with job.training():
        assert job.unless_interrupted(lambda: 1) == 1
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGTERM]).start()
        assert job.unless_interrupted(endless) is None
        saved = job.save(model)
    assert tsg.recipes.show(saved.model).record.runs[0].interrupted
    assert [path.name for path in tmp_path.iterdir()] == ["out.keras"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_reward_model_has_the_digest_that_older_checkpoints_hold():
    model = tsg.models.load(FILES / "2/in_training/reward_model.keras")
    assert reward_digest([model]) == "9188ddd253258d1a"


def test_an_older_run_is_known_by_its_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES / "2/in_training/runs", tmp_path / "runs"))
    files = {"source": "source.txt", "target": "target.txt"}
    files |= {"valid_source": "source.txt", "valid_target": "target.txt"}
    texts = {"sources": "source.txt", "targets": "target.txt"}
    flags = {"batch_tokens": 6, "epochs": 2, "width": 4, "depth": 1, "heads": 1, "max_length": 4}

    def is_older(**changes):
        settings = TrainSettings(**{"out": "train.keras"} | texts | flags | changes)
        return resumes_older_run(settings, files, TEXT_SETTINGS)

    assert is_older() and not is_older(epochs=3) and not is_older(out="other.keras")
