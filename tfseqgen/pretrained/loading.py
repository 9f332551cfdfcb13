"""From a checkpoint's files to a backbone with its weights, and its tokenizers."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.codecs import Files
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.families import ENCODERS, GENERATORS, family_of
from tfseqgen.pretrained.families.family import Config
from tfseqgen.pretrained.generation_rules import as_list, generation_settings
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.pretrained.pooling import read_pooling
from tfseqgen.pretrained.tokenizer import (
    PretrainedTokenizer,
    make_codec,
    read_settings,
    read_tokenizer_files,
    special_tokens,
)
from tfseqgen.pretrained.weights import has_own_head, load_weights, open_weights
from tfseqgen.storage import PathLike


@dataclasses.dataclass(frozen=True)
class LoadedGenerator:
    backbone: GeneratorBackbone
    source_tokenizer: PretrainedTokenizer
    target_tokenizer: PretrainedTokenizer
    generation: dict[str, Any]


def load_generator(name: PathLike, **backbone_settings: Any) -> LoadedGenerator:
    checkpoint = CheckpointFiles(name)
    with checkpoint.named_in_errors():
        config = _read_config(checkpoint)
        if config["model_type"] in ENCODERS:
            raise InputError(
                "it is an encoder, which writes no text: see the from_pretrained of TextEncoder, "
                "TextClassifier, RewardModel and Discriminator"
            )
        generation = generation_settings(config, checkpoint.read_json("generation_config.json"))
        is_marian = config["model_type"] == "marian"
        files = read_tokenizer_files(checkpoint, config["model_type"])
        id_map = _generator_ids({**config, **generation}, files)
        source = PretrainedTokenizer(files, id_map)
        target = PretrainedTokenizer(files, id_map, "target") if is_marian else source

        stored, family = open_weights(checkpoint), family_of(config)
        changes = {"is_tied": False} if has_own_head(stored, family) else {}
        backbone = GeneratorBackbone(
            config, id_map, changes=changes, origin=checkpoint.name, **backbone_settings
        )
        load_weights(backbone.transformer, stored, family)
    return LoadedGenerator(backbone, source, target, generation)


def load_encoder(
    name: PathLike, *, with_classifier: bool = False, **backbone_settings: Any
) -> tuple[EncoderBackbone, PretrainedTokenizer]:
    """Load an encoder and its tokenizer, and `with_classifier` its classification head too."""
    checkpoint = CheckpointFiles(name)
    with checkpoint.named_in_errors():
        config = _read_config(checkpoint)
        if config["model_type"] in GENERATORS:
            raise InputError(f"it is a generator; the encoders are {', '.join(ENCODERS)}")
        files = read_tokenizer_files(checkpoint, config["model_type"])
        tokenizer = PretrainedTokenizer(files, _encoder_ids(config, files))
        pooling, dense_folder = read_pooling(checkpoint)

        stored, changes = open_weights(checkpoint), {}
        if with_classifier:
            changes["classes"] = len(class_labels(config))
        elif dense_folder is not None:
            stored |= open_weights(checkpoint, dense_folder)
            changes["projection_width"] = pooling.projection_width
        backbone = EncoderBackbone(
            config,
            tokenizer.id_map,
            changes=changes,
            first=tokenizer.before,
            between=tokenizer.between,
            second_type=tokenizer.second_type,
            pooling=pooling,
            **backbone_settings,
        )
        backbone.origin = checkpoint.name
        load_weights(backbone.transformer, stored, backbone.family)
    return backbone, tokenizer


def class_labels(config: Config) -> list[str]:
    if not any(x.endswith("ForSequenceClassification") for x in config.get("architectures") or []):
        raise InputError("it has no classification head: name the classes, and train a new one")
    labels = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
    return [labels[number] for number in sorted(labels, key=int)]


def _read_config(checkpoint: CheckpointFiles) -> Config:
    checkpoint.require("config.json")
    config = checkpoint.read_json("config.json")
    if not isinstance(config, dict):
        raise InputError("config.json does not hold settings")
    family_of(config).architecture(config)  # Refuses it before the long download.
    return config


def _generator_ids(settings: Mapping[str, Any], files: Files) -> IdMap:
    ends = as_list(settings.get("eos_token_id"))
    if not ends:
        raise InputError("it names no eos_token_id")
    named = _named_ids(files)
    # Of several, the tokenizer's own is the one that ends a turn.
    end = named["eos_token"] if named.get("eos_token") in ends else ends[0]
    starts = [settings.get("decoder_start_token_id"), settings.get("bos_token_id"), end]
    padding = settings.get("pad_token_id", end)
    return IdMap(
        rows=settings["vocab_size"],
        padding=padding if padding in range(settings["vocab_size"]) else end,
        start=next(start for start in starts if start is not None),
        end=end,
        unknown=named.get("unk_token", end),
    )


def _encoder_ids(config: Config, files: Files) -> IdMap:
    codec = make_codec(files)
    if len(codec.before) != 1 or len(codec.after) != 1:
        raise InputError("its tokenizer does not put one special token on each side of a text")
    unknown = codec.ids.get("[UNK]", codec.ids.get("<unk>", codec.after[0]))
    return IdMap(
        rows=config["vocab_size"],
        padding=config.get("pad_token_id") or 0,
        start=codec.before[0],
        end=codec.after[0],
        unknown=unknown,
    )


def _named_ids(files: Files) -> dict[str, int]:
    ids = make_codec(files).ids
    tokens = {"unk_token": "<unk>", **special_tokens(read_settings(files))}
    return {role: ids[token] for role, token in tokens.items() if token in ids}
