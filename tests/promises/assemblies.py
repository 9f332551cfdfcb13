"""Each way to put a model together, stored after two steps with its default optimizer.

`python -m tests.promises.assemblies FOLDER` adds a set to a release's folder.
"""

import contextlib
import json
import re
import runpy
import sys
from pathlib import Path

import keras
import numpy as np

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tests.promises.in_training import SOURCES, TARGETS, tokenizers
from tests.promises.own_backbone import BagToGru
from tests.promises.state import briefly, training_state
from tfseqgen import layers, objectives, rewards
from tfseqgen.models import Discriminator, LanguageModel, RewardModel, Seq2Seq, from_pretrained

PAIRS = SOURCES, TARGETS
SIZES = {"width": 4, "heads": 2, "encoder_depth": 1, "decoder_depth": 1}
DECODER_SIZES = {**SIZES, "encoder_depth": 0}
IDS = [np.array([[3, 4, 5], [5, 3, 0]]), np.array([[4, 4], [3, 0]])]
METRICS = ["FrechetInceptionDistance", "InceptionScore", "KernelInceptionDistance"]


def words():
    return tsg.text.WordTokenizer(["a", "b", "x", "y"])


def backbone(kind, sizes):
    return kind(words().vocabulary_size, **sizes)


def translator(**settings):
    return Seq2Seq(*tokenizers(), max_length=4, **SIZES | settings)


def chat_model():
    return LanguageModel(words(), width=4, depth=2, heads=2, max_length=8, conditional=True)


def pretrained(name, **settings):
    return from_pretrained(name, max_length=4, **settings)


def keras_model(encoder, decoder):
    source, target = keras.Input([None], dtype="int32"), keras.Input([None], dtype="int32")
    embedding = layers.TokenEmbedding(vocabulary_size=6, width=4)
    memory = encoder(4, depth=1)(embedding(source))
    hidden = decoder(4, depth=2)(embedding(target), memory)
    return keras.Model([source, target], keras.layers.Dense(1)(hidden))


def sampled_softmax():
    hidden, target = keras.Input([4]), keras.Input([], dtype="int32")
    return keras.Model([hidden, target], layers.ComplementarySumSampling(6, 4)(hidden, target))


def skip_gram():
    """`for_corpus` makes a tokenizer of its own, which trims the punctuation from whole words."""
    return tsg.models.BayesianSkipGram.for_corpus(SOURCES, min_count=1, latent_dim=2, width=2)


def adversarial_trainer():
    model = translator()
    adversary = objectives.Adversarial(Discriminator.from_generator(model), warm_up=0)
    return tsg.Trainer(model, [adversary, objectives.MaximumLikelihood(weight=0.3)])


def rewarded_trainer():
    terms = [
        rewards.Bleu(),
        rewards.Chrf(),
        rewards.Rouge(variant="1"),
        rewards.Length(2),
        rewards.Classifier("distilbert", "good", temperature=2.0),
        rewards.Similarity("bert", to="source"),
        rewards.Fluency("gpt2", with_source=True),
    ]
    total = rewards.WeightedSum([(term, place) for place, term in enumerate(terms, 1)])
    model = Seq2Seq(words(), backbone=BagToGru(words().vocabulary_size), max_length=4)
    goals = [objectives.Reinforce(reward) for reward in (total, rewards.Person(scale=(0, 3)))]
    return tsg.Trainer(model, goals)


def of_pairs(model):
    return model.log_prob(*PAIRS)


def of_texts(model):
    return model.log_prob(TARGETS)


def of_domains(model):
    return [model.log_prob(*PAIRS, to=domain) for domain in ("x", "y")]


def of_scored_pairs(model):
    return model.score(*PAIRS)


def of_scored_texts(model):
    return model.score(TARGETS)


def of_ids(model):
    return model(IDS).numpy()


def of_rewards(trainer):
    samples = rewards.Samples(outputs=TARGETS, sources=SOURCES, references=TARGETS[::-1])
    configs = [objective.get_config()["reward"]["object"] for objective in trainer.objectives]
    total, person = map(keras.saving.deserialize_keras_object, configs)
    return [total(samples), person.scale]


# How each is made, and what it is asked.
SAVED = {
    "translator.keras": (lambda: translator(encoder_depth=2, decoder_depth=2), of_pairs),
    "translator.weights.h5": (
        lambda: Seq2Seq(words(), copy=True, domains=["x", "y"], **SIZES),
        of_domains,
    ),
    "chat_model.keras": (chat_model, of_pairs),
    "chat_model.weights.h5": (chat_model, of_pairs),
    "given_transformer.keras": (
        lambda: Seq2Seq(words(), backbone=backbone(layers.TransformerBackbone, SIZES)),
        of_pairs,
    ),
    "given_recurrent.keras": (
        lambda: Seq2Seq(words(), backbone=backbone(layers.RecurrentBackbone, SIZES)),
        of_pairs,
    ),
    "given_decoder.keras": (
        lambda: LanguageModel(
            words(), backbone=backbone(layers.TransformerBackbone, DECODER_SIZES)
        ),
        of_texts,
    ),
    "given_reward_model.keras": (
        lambda: RewardModel(words(), words(), backbone=backbone(layers.TransformerBackbone, SIZES)),
        of_scored_pairs,
    ),
    "own_backbone.keras": (lambda: Seq2Seq(words(), backbone=backbone(BagToGru, {})), of_pairs),
    "unconditional_discriminator.keras": (lambda: Discriminator(words(), **SIZES), of_scored_texts),
    "unconditional_reward_model.keras": (
        lambda: RewardModel.from_generator(
            LanguageModel(words(), width=4, depth=1), conditional=False
        ),
        of_scored_texts,
    ),
    "chat_discriminator.keras": (
        lambda: Discriminator.from_generator(chat_model()),
        of_scored_pairs,
    ),
    "translator_reward_model.keras": (
        lambda: RewardModel.from_generator(translator()),
        of_scored_pairs,
    ),
    "gpt2_reward_model.keras": (
        lambda: RewardModel.from_generator(pretrained("gpt2", lora_rank=1)),
        of_scored_pairs,
    ),
    "t5_discriminator.keras": (
        lambda: Discriminator.from_generator(pretrained("t5", lora_rank=1)),
        of_scored_pairs,
    ),
    "bert_discriminator.keras": (
        lambda: Discriminator.from_pretrained("bert", lora_rank=1),
        of_scored_pairs,
    ),
    "t5_domains.keras": (lambda: pretrained("t5", domains=["x", "y"]), of_domains),
    "t5_muon.keras": (lambda: pretrained("t5"), of_pairs),
    "t5_lora.weights.h5": (lambda: pretrained("t5", lora_rank=1), of_pairs),
    "bart_lora.keras": (lambda: pretrained("bart", lora_rank=1, domains=["x", "y"]), of_domains),
    "bart.weights.h5": (lambda: pretrained("bart"), of_pairs),
    "llama.keras": (lambda: pretrained("llama", domains=["x", "y"]), of_domains),
    "llama_lora.weights.h5": (lambda: pretrained("llama", lora_rank=1, chat=False), of_pairs),
    "adversarial_trainer.keras": (
        adversarial_trainer,
        lambda x: [of_pairs(x.model), of_scored_pairs(x.objectives[0].discriminator)],
    ),
    "rewarded_trainer.keras": (rewarded_trainer, of_rewards),
    "encoder_aligner.keras": (
        lambda: tsg.models.EncoderAligner.for_corpus(*PAIRS, encoder="bert", width=1, max_jump=1),
        lambda model: [alignment.posterior for alignment in model.align(*PAIRS)],
    ),
    "whole_words.keras": (skip_gram, lambda model: model.posterior(["(a) b."]).mean().numpy()),
    "keras_transformer.keras": (
        lambda: keras_model(layers.TransformerEncoder, layers.TransformerDecoder),
        of_ids,
    ),
    "keras_transformer.weights.h5": (
        lambda: keras_model(layers.TransformerEncoder, layers.TransformerDecoder),
        of_ids,
    ),
    "keras_recurrent.keras": (
        lambda: keras_model(layers.RecurrentEncoder, layers.RecurrentDecoder),
        of_ids,
    ),
    "sampled_softmax.keras": (
        sampled_softmax,
        lambda model: model([np.eye(2, 4), np.array([3, 4])]).numpy(),
    ),
}


def compiled(name):
    model = SAVED[name][0]()
    if name.startswith("keras_"):
        model.compile("adam", loss="mse")
        model.optimizer.build(model.trainable_weights)
    elif "muon" in name:
        model.compile(tsg.optimizers.Muon())
    elif name != "sampled_softmax.keras":
        model.compile()
    return model


def of_adapters(path):
    model = pretrained("t5", lora_rank=1)
    model.load_adapters(path)
    return of_pairs(model)


def of_ctranslate2(path):
    return runpy.run_path(str(path / "run_model.py"))["Model"]().generate(SOURCES)


def of_metrics(path):
    metrics = map(keras.saving.deserialize_keras_object, json.loads(path.read_text("utf-8")))
    return [[type(metric).__name__, metric.name] for metric in metrics]


OTHERS = {"adapters": of_adapters, "ctranslate2": of_ctranslate2, "metrics.json": of_metrics}


@contextlib.contextmanager
def beside_the_pretrained_models():
    """Models and rewards store the name that they were loaded by."""
    with briefly(), contextlib.chdir(FOLDER):
        yield


@beside_the_pretrained_models()
def answer(path):
    if path.name in OTHERS:
        result = OTHERS[path.name](path)
    else:
        if path.suffix == ".keras":
            model = keras.saving.load_model(path)
        else:
            model = compiled(path.name)
            model.load_weights(path)
        result = [SAVED[path.name][1](model), training_state(model)]
    return json.loads(json.dumps(result, default=np.ndarray.tolist))


def take_two_steps(model):
    """The gradients are made up, which serves every kind of model and moves every weight."""
    rng = np.random.default_rng(0)
    if isinstance(model, tsg.Trainer):
        model.fit(*PAIRS, epochs=2, verbose=0)
        return
    for _ in range(2):
        weights = model.trainable_weights
        gradients = [rng.normal(size=weight.shape).astype("float32") for weight in weights]
        model.optimizer.apply(list(map(keras.ops.convert_to_tensor, gradients)), weights)


@beside_the_pretrained_models()
def write(folder):
    for name in SAVED:
        keras.utils.set_random_seed(0)
        model = compiled(name)
        if name == "encoder_aligner.keras":
            model.fit(*PAIRS, verbose=0)
        elif model.compiled and name != "rewarded_trainer.keras":
            model.optimizer.learning_rate = 0.05
            take_two_steps(model)
        if "muon" in name:  # It kept squares for a checkpoint's matrices, which it now drops.
            for squares in model.optimizer._squares:
                if squares.ndim == 2 and not re.search("embedding|positions", squares.path):
                    squares.assign(0 * squares)
        (model.save if name.endswith(".keras") else model.save_weights)(folder / name)
        if name == "t5_lora.weights.h5":
            model.save_adapters(folder / "adapters")
        if name == "translator.keras":
            model.export(folder / "ctranslate2", format="ctranslate2")
    metrics = [getattr(tsg.metrics, name)(_lazily=True) for name in METRICS]
    configs = [keras.saving.serialize_keras_object(metric) for metric in metrics]
    (folder / "metrics.json").write_text(json.dumps(configs) + "\n", encoding="utf-8")


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve() / "assemblies"
    release.mkdir()
    write(release)
    answers = {name: answer(release / name) for name in [*SAVED, *OTHERS]}
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in answers.items())
    (release / "expected.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")
