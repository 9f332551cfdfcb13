"""The configs that older `.keras` files hold, rewritten as today's."""

from collections.abc import Callable
from typing import Any

import keras

from tfseqgen.data.learned_sources import LearnedSources

Config = dict[str, Any]

_OF_ANY_MODEL = ("name", "trainable", "dtype")
_SIZES = ("width", "encoder_depth", "decoder_depth", "heads", "dropout")
_BACKBONES = {"transformer": "TransformerBackbone", "recurrent": "RecurrentBackbone"}
_RATE_OF_A_NEW_MODEL = 0.01
# What a skip-gram was in formats 1 and 2.
OLDER_SKIP_GRAM: Config = {"posterior_share": 1.0, "word_order": False, "spelling": False}


def upgrade_config(kind: type, config: Config) -> Config:
    """Return the config of a model of this class, from one of any format so far."""
    for base in kind.__mro__:
        if base.__module__.startswith("keras."):  # Keras's models have a `Trainer` as a base too.
            continue
        last_old_version, upgrade = _UPGRADES.get(base.__name__, (0, None))
        if upgrade is not None:
            return upgrade(config) if config["format_version"] <= last_old_version else config
    return config


def upgrade_compile_config(kind: type, config: Config) -> Config:
    """Return the compile config of a model of this class, from one of any format so far."""
    config = {"micro_batches": 1, **config}
    if "default_rate" in config or "Generator" not in (base.__name__ for base in kind.__mro__):
        return config
    # Formats 1 and 2 do not say whose choice the rate was. A new model's was not the user's.
    rate = config["optimizer"]["config"].get("learning_rate")
    is_default = config["plans_rate"] and abs((rate or 0) - _RATE_OF_A_NEW_MODEL) < 1e-8
    return {**config, "default_rate": [rate, None] if is_default else None}


@keras.saving.register_keras_serializable(package="tfseqgen")
class PretrainedGenerator(keras.Model):
    """Stands for the class that format 2 named for a generator that began as a checkpoint."""

    @staticmethod
    def from_config(config: Config) -> Any:
        return _make("Generator", config)


def _seq2seq(old: Config) -> Config:
    source, target = _load(old["source_tokenizer"]), _load(old["target_tokenizer"])
    reading = {"domains": old["domains"], "usual_sources": old.get("usual_sources")}
    kind = "CopyingPreprocessor" if old["copy"] else "Preprocessor"
    if hasattr(source, "mask_sources"):
        kind = "PassThroughPreprocessor"
    return _from_scratch(old, kind, source, target, reading)


def _language_model(old: Config) -> Config:
    kind = "Preprocessor" if old.get("conditional") else "PlainTextPreprocessor"
    old = {**old, "encoder_depth": 0, "decoder_depth": old.get("depth")}
    return _from_scratch(old, kind, _load(old["tokenizer"]), None, {})


def _from_scratch(old: Config, kind: str, source: Any, target: Any, reading: Config) -> Config:
    size = (target or source).vocabulary_size
    if "backbone" in old:
        backbone = _load(old["backbone"])
    else:
        sizes = {name: old[name] for name in _SIZES}
        sizes.update(vocabulary_size=size, source_vocabulary_size=target and source.vocabulary_size)
        backbone = _make(_BACKBONES[old["architecture"]], sizes)
    head = {"vocabulary_size": size, "width": backbone.width}
    head["domains"] = len(old.get("domains", ()))
    if old.get("copy"):
        head["max_length"] = old["max_length"]
    reading |= {"source_tokenizer": source, "target_tokenizer": target}
    return _generator(
        old,
        preprocessor=_make(kind, {**reading, "max_length": old["max_length"]}),
        backbone=backbone,
        head=_make("CopyingHead" if old.get("copy") else "SoftmaxHead", head),
    )


def _pretrained_generator(old: Config) -> Config:
    backbone = _load(old["backbone"])
    backbone.origin = old["origin"]
    kept = ("source_tokenizer", "target_tokenizer", "max_length", "max_source_length")
    reading = {name: old[name] for name in (*kept, "chat", "generation")}
    reading.update(domains=old.get("domains", ()), is_decoder_only=not backbone.has_encoder)
    if old["max_length"] < 256:  # Under the default, so it was chosen.
        reading["fixed_limits"] = ["max_length"]
    preprocessor = _make("CheckpointPreprocessor", reading)
    return _generator(
        old, preprocessor=preprocessor, backbone=backbone, head=_make("CheckpointHead", {})
    )


def _embed_align(old: Config) -> Config:
    # The first files of format 1 have no `word_dropout`, and were trained without any.
    return {"word_dropout": 0.0, **old}


def _skip_gram(old: Config) -> Config:
    return {**old, **OLDER_SKIP_GRAM}


def _trainer(old: Config) -> Config:
    # In format 1 a trainer added no objective to those that it was given.
    return {**old, "objectives": _with_temperatures(old["objectives"]), "likelihood_weight": 0.0}


def _with_temperatures(config: Any) -> Any:
    """Give a temperature of 1 to each `rewards.Classifier` that was stored before it had one."""
    if isinstance(config, list):
        return [_with_temperatures(item) for item in config]
    if not isinstance(config, dict):
        return config
    if config.get("registered_name") == "tfseqgen>Classifier":
        return {**config, "config": {"temperature": 1.0, **config["config"]}}
    return {name: _with_temperatures(value) for name, value in config.items()}


def _generator(old: Config, **parts: Any) -> Config:
    # `train --from` took every stored model for a trained one, and every corpus for a new one.
    history: Config = {"is_trained": True, "corpus": "unknown"}
    history["learned_sources"] = LearnedSources(by_position=True).to_dict()
    return {"format_version": 3, **{name: old[name] for name in _OF_ANY_MODEL}, **parts, **history}


def _load(config: Config | None) -> Any:
    return keras.saving.deserialize_keras_object(config)


def _make(name: str, config: Config) -> Any:
    return keras.saving.get_registered_object(f"tfseqgen>{name}").from_config(config)


# By the name of a model's class: its last old format, and the way from there.
_UPGRADES: dict[str, tuple[int, Callable[[Config], Config]]] = {
    "Seq2Seq": (2, _seq2seq),
    "LanguageModel": (2, _language_model),
    "Generator": (2, _pretrained_generator),
    "EmbedAlign": (1, _embed_align),
    "BayesianSkipGram": (2, _skip_gram),
    "Trainer": (1, _trainer),
}
