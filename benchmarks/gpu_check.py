"""Train every kind of model for a few steps on a GPU, and compare its answers with the CPU's.

It needs no data and no download. It ends with status 1 if any check fails.
"""

import argparse
import functools
import tempfile
import traceback
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen import models, objectives

CHECKPOINTS = Path(__file__).parents[1] / "tests" / "pretrained" / "files"
SOURCES, TARGETS = tsg.datasets.phrases(64)
PAIRS = SOURCES, TARGETS
PREFERENCES = [tsg.ratings.Choice(x, y, x) for x, y in zip(*PAIRS, strict=True)]
WORDS = tsg.text.WordTokenizer.from_texts(SOURCES + TARGETS)
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 8, 75, 75, 3), np.uint8)
TOLERANCE = 1e-3


def trained(model, *data):
    model.compile()
    history = model.fit(*data, epochs=2, verbose=0).history
    if not np.isfinite(history["loss"]).all():
        raise ValueError(f"the loss is {history['loss']}")
    return model


def generator(**settings):
    return trained(models.Seq2Seq(WORDS, width=32, max_length=16, **settings), *PAIRS)


def pretrained(family):
    return trained(models.from_pretrained(CHECKPOINTS / family, lora_rank=2, max_length=16), *PAIRS)


def fine_tuned(goals, *data, **settings):
    return trained(tsg.Trainer(generator(**settings), goals), *data).model


def by_reward(algorithm):
    return fine_tuned([algorithm(tsg.rewards.Chrf())], *PAIRS)


def adversarial():
    discriminator = models.Discriminator(WORDS, WORDS, width=32)
    return fine_tuned([objectives.Adversarial(discriminator, warm_up=0)], *PAIRS)


def unsupervised():
    model = models.Seq2Seq(WORDS, width=32, max_length=16, domains=["en", "fr"])
    goals = [objectives.BackTranslation(), objectives.Denoising(), objectives.EncoderAdversary()]
    return trained(tsg.Trainer(model, goals), {"en": SOURCES, "fr": TARGETS}).model


def encoder_aligner():
    return trained(models.EncoderAligner.for_corpus(*PAIRS, encoder=CHECKPOINTS / "bert"), *PAIRS)


def log_probs(model):
    model.generate(SOURCES[:4], sampler=tsg.samplers.Beam(2))  # Near ties may fall either way.
    return model.log_prob(*PAIRS)


def links(model):
    return np.concatenate([each.posterior.ravel() for each in model.align(*PAIRS)])


def rewards(model):
    return model.score(*PAIRS)


def fid(network):
    metric = tsg.metrics.FrechetInceptionDistance(extractor=network)
    metric.update_state(*IMAGES)
    return metric.result()


def seeded_inception():
    """Random weights: this checks the kernels, and is no score."""
    network = keras.applications.InceptionV3(
        weights=None, include_top=False, input_shape=IMAGES.shape[2:], pooling="avg"
    )
    return keras.Sequential([keras.Input(IMAGES.shape[2:]), network, keras.layers.Dense(4)])


# For each: how to make a trained model, and what to ask of it.
CHECKS = {
    "transformer": (generator, log_probs),
    "recurrent": (lambda: generator(architecture="recurrent"), log_probs),
    "copying": (lambda: generator(copy=True), log_probs),
    "language model": (
        lambda: trained(models.LanguageModel(WORDS, max_length=16), *PAIRS),
        log_probs,
    ),
    **{
        family: (functools.partial(pretrained, family), log_probs)
        for family in ("t5", "bart", "marian", "gpt2", "llama")
    },
    **{
        kind.__name__: (functools.partial(by_reward, kind), log_probs)
        for kind in (objectives.Reinforce, objectives.GRPO, objectives.PPO)
    },
    "DPO": (lambda: fine_tuned([objectives.DirectPreference()], PREFERENCES), log_probs),
    "GAN": (adversarial, log_probs),
    "unsupervised": (unsupervised, log_probs),
    "reward model": (
        lambda: trained(models.RewardModel.from_pretrained(CHECKPOINTS / "bert"), PREFERENCES),
        rewards,
    ),
    "classifier": (
        lambda: models.TextClassifier.from_corpora({"en": SOURCES, "fr": TARGETS}),
        lambda model: model.predict(SOURCES),
    ),
    "aligner": (lambda: trained(models.WordAligner.for_corpus(*PAIRS), *PAIRS), links),
    "encoder aligner": (encoder_aligner, links),
    "EmbedAlign": (
        lambda: trained(models.EmbedAlign(WORDS, WORDS, encoder="bilstm"), *PAIRS),
        links,
    ),
    "skip-gram": (
        lambda: trained(models.BayesianSkipGram(WORDS), SOURCES),
        lambda model: model.posterior(SOURCES).mean(),
    ),
    "FID": (seeded_inception, fid),
}


def relative_gap(make, ask, device, path):
    with tf.device(device):
        model = make()
        found = np.asarray(ask(model))
        model.save(path)
    with tf.device("CPU:0"):
        expected = np.asarray(ask(keras.saving.load_model(path)))
    return np.abs(found - expected).max() / np.abs(expected).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--device", default="GPU:0", help="CPU:0 tries the script itself")
    arguments = parser.parse_args()
    if "GPU" in arguments.device.upper() and not tf.config.list_physical_devices("GPU"):
        raise SystemExit("TensorFlow finds no GPU: see docs/install.md")
    tf.config.experimental.enable_tensor_float_32_execution(False)
    warnings.simplefilter("ignore", tsg.InputWarning)  # So few steps are cause for many.
    failed = []
    for name in arguments.only:
        keras.utils.set_random_seed(0)
        try:
            with tempfile.TemporaryDirectory() as folder:
                gap = relative_gap(*CHECKS[name], arguments.device, Path(folder, "model.keras"))
        except Exception:
            traceback.print_exc()
            gap = np.nan
        print(f"{name}: {gap:.1e} from the CPU's answers", flush=True)
        if not gap <= TOLERANCE:
            failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
