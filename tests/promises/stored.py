"""A tiny file of each stored format, and what it must answer.

`python -m tests.promises.stored FOLDER` writes a new set. A released set is never written again:
a new format version gets a new folder beside it.
"""

import contextlib
import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

import tfseqgen as tsg
from tests.engine import cases
from tests.engine.test_checkpoint import Kill, Killed
from tests.promises.state import state_on_resuming, training_state
from tests.ratings.studies import number_for, rater, study_of
from tests.tiny import tiny_model
from tfseqgen import objectives

TEXTS = ["a b", "b Oslo", "ba"]


def resumable_run(folder, steps):
    keras.utils.set_random_seed(0)
    trainer, data = cases.by_reward_and_discriminator()
    trainer.compile(keras.optimizers.SGD(0.1, momentum=0.5), run_eagerly=True)
    best = tsg.callbacks.KeepBest("loss")
    hooks = [Kill(steps), tsg.callbacks.Checkpoint(folder, run="fixture"), best]
    history = trainer.fit(*data, epochs=2, callbacks=hooks, verbose=0).history
    assert len(history["reward"]) == 2


def of_checkpoint(path):
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # The reference is a copy of an untrained model, whose weights a seed no longer gives.
        warnings.filterwarnings("ignore", ".*other frozen weights in its reference")
        copy = shutil.copytree(path, Path(scratch, "run"))
        return state_on_resuming(lambda: resumable_run(copy, steps=1))


def of_trainer(path):
    trainer = tsg.models.load(path)
    reinforce, adversarial = trainer.objectives[:2]
    return [
        trainer.model.log_prob(TEXTS, TEXTS, to="x"),
        reinforce.reference.log_prob(TEXTS, TEXTS),
        reinforce.reward_models[0].score(TEXTS),
        adversarial.discriminator.score(TEXTS),
        training_state(trainer),
    ]


def of_export(path):
    loaded = tf.saved_model.load(str(path))
    answer = loaded.signatures["serving_default"](text=tf.constant(TEXTS))
    texts = [text.decode() for text in answer["text"].numpy()]
    return [texts, answer["log_prob"].numpy(), int(loaded.format_version)]


def of_statistics(path):
    found = tsg.metrics.Statistics.load(path)
    return [found.mean, found.covariance, found.count, str(found.origin)]


def of_aligner(path):
    return [each.posterior for each in tsg.models.load(path).align(TEXTS, TEXTS)]


def of_study(path):
    with tempfile.TemporaryDirectory() as scratch:
        with study_of(shutil.copytree(path, Path(scratch, "study")) / "ratings.jsonl") as study:
            asked = study.files.questions[number_for(study, "a")]._asdict()
        del asked["models"]
        return [study.summary().answers, study.summary().win_rate, asked]


ANSWERS = {
    "trainer.keras": of_trainer,
    "language_model.keras": lambda path: tsg.models.load(path).log_prob(TEXTS),
    "classifier.keras": lambda path: tsg.models.load(path).predict(TEXTS),
    "word_aligner.keras": of_aligner,
    "embed_align.keras": of_aligner,
    "skip_gram.keras": lambda path: tsg.models.load(path).posterior(TEXTS).mean().numpy(),
    "word_embedding.keras": lambda path: keras.saving.load_model(path)(tf.constant(TEXTS)).numpy(),
    "pass_through.keras": lambda path: tsg.models.load(path).log_prob(TEXTS, TEXTS),
    "export": of_export,
    "checkpoint": of_checkpoint,
    "ratings.jsonl": lambda path: [[*vars(x).values()] for x in tsg.ratings.read_ratings(path)],
    "statistics.npz": of_statistics,
    "study": of_study,
}


def answer(path):
    tf.config.run_functions_eagerly(path.name != "export")  # Quicker than tracing, for one call.
    try:
        return json.loads(json.dumps(ANSWERS[path.name](path), default=np.ndarray.tolist))
    finally:
        tf.config.run_functions_eagerly(False)


def write_pass_through(folder):
    model = tsg.models.for_corpus(["a b"], ["b a"], tokens="pass-through", width=4, depth=1)
    model.compile(run_eagerly=True)
    model.fit(["a b"], ["b a"], verbose=0)
    model.compile()
    model.save(folder / "pass_through.keras")


def write_study(folder):
    with study_of(folder / "study" / "ratings.jsonl") as study:
        for verdict in (0, "tie", "skip"):
            study.answer(rater("a"), number_for(study, "a"), verdict)


def write(folder):
    def save(name, model, data):
        model.compile(run_eagerly=True)
        model.fit(*data, epochs=3, verbose=0)
        model.save(folder / f"{name}.keras")
        return model

    keras.utils.set_random_seed(0)
    tiny = cases.TINY | {"width": 4}
    taste = tsg.models.RewardModel(cases.words(), **tiny)
    goals = [
        objectives.Reinforce(tsg.rewards.WeightedSum([(taste, 1), (tsg.rewards.Length(), 2)])),
        objectives.Adversarial(tsg.models.Discriminator(cases.words(), **tiny), warm_up=0),
        objectives.Denoising(),
        objectives.BackTranslation(),
        objectives.Reconstruction(),
        objectives.EncoderAdversary(width=2),
    ]
    model = tiny_model(width=4, domains=["x", "y"], copy=True)
    save("trainer", tsg.Trainer(model, goals), [{"x": cases.SOURCES, "y": cases.TARGETS}])
    pieces = tsg.text.SubwordTokenizer([" a", " b", "a"], [-1, -2, -3])
    sizes = {"architecture": "recurrent", "width": 4, "heads": 1, "max_length": 9}
    save("language_model", tsg.models.LanguageModel(pieces, **sizes), [cases.TARGETS])
    characters = tsg.text.CharacterTokenizer("a b".partition(" "))
    save("classifier", tsg.models.TextClassifier(characters, 2, buckets=3), cases.classifier()[1])
    save("word_aligner", tsg.models.WordAligner(cases.words(), cases.words(), width=1), cases.PAIRS)
    save("embed_align", *cases.embed_align())
    skip_gram = tsg.models.BayesianSkipGram(cases.words(), latent_dim=3, width=4)
    layer = save("skip_gram", skip_gram, cases.skip_gram()[1]).embedding_layer(in_context=True)
    keras.Sequential([keras.Input((), dtype="string"), layer]).save(folder / "word_embedding.keras")
    write_pass_through(folder)
    write_study(folder)
    tiny_model(tsg.models.LanguageModel).export(folder / "export", sampler=tsg.samplers.Greedy())
    with mock.patch.object(tsg.callbacks.Checkpoint, "is_due", True), contextlib.suppress(Killed):
        resumable_run(folder / "checkpoint", steps=1)
    tsg.ratings.log.RatingLog(folder / "ratings.jsonl", (1, 5)).append(
        tsg.ratings.Scored("a", "é", 4)
    )
    tsg.ratings.log.RatingLog(folder / "ratings.jsonl").append(tsg.ratings.Choice("a", "b", "c"))
    images = np.random.default_rng(0).integers(0, 256, (9, 2, 2, 3), np.uint8)
    tsg.evaluation.image_statistics(images, extractor=lambda x: x[:, 0, 0]).save(
        folder / "statistics.npz"
    )
    expected = {name: answer(folder / name) for name in ANSWERS}
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in expected.items())
    (folder / "expected.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    write(Path(sys.argv[1]))
