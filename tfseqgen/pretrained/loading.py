"""From a checkpoint's files to a backbone with its weights, and its tokenizers."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.pretrained.chat_template import ChatTemplate
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.codecs import Codec, Files, TokenizersCodec
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.families import ENCODERS, GENERATORS, family_of
from tfseqgen.pretrained.families.family import Config
from tfseqgen.pretrained.generation_rules import as_list, generation_settings
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.pretrained.languages import Languages, with_languages
from tfseqgen.pretrained.lowercasing import lowercasing
from tfseqgen.pretrained.pooling import read_pooling
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, make_codec
from tfseqgen.pretrained.tokenizer_files import read_tokenizer_files, tokenizer_kind
from tfseqgen.pretrained.tokenizer_settings import (
    AS_DESCRIBED,
    changed_settings,
    read_settings,
    special_tokens,
    template_source,
)
from tfseqgen.pretrained.weights import has_own_head, load_weights, open_weights
from tfseqgen.storage import PathLike

_REPLY = "A reply."


@dataclasses.dataclass(frozen=True)
class LoadedGenerator:
    backbone: GeneratorBackbone
    source_tokenizer: PretrainedTokenizer
    target_tokenizer: PretrainedTokenizer
    generation: dict[str, Any]


def load_generator(
    name: PathLike,
    *,
    languages: Languages,
    has_turns: bool,
    kernel_dtype: str,
    **backbone_settings: Any,
) -> LoadedGenerator:
    """Load a generator. If it `has_turns`, an output ends as its chat template ends a reply."""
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
        files = read_tokenizer_files(checkpoint, config)
        kind = tokenizer_kind(files, config)
        files, generation = with_languages(files, generation, kind, languages)
        if kind == "M2M100":  # That class reads no `tokenizer.json`.
            roles = {"eos_token": "</s>", "pad_token": "<pad>", "unk_token": "<unk>"}
            files = changed_settings(files, **roles, **AS_DESCRIBED)
        codec = make_codec(files)
        turn_end = _turn_end(files, codec) if has_turns else None
        id_map = _generator_ids({**config, **generation}, _named_ids(files, codec), turn_end)
        if id_map.end not in (ends := as_list({**config, **generation}["eos_token_id"])):
            generation["eos_token_id"] = [id_map.end, *ends]
        source = PretrainedTokenizer(files, id_map)
        target = PretrainedTokenizer(files, id_map, "target") if is_marian else source

        stored, family = open_weights(checkpoint), family_of(config)
        changes: dict[str, Any] = {"is_tied": False} if has_own_head(stored, family) else {}
        if kernel_dtype != "float32":
            changes["kernel_dtype"] = kernel_dtype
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
        files = read_tokenizer_files(checkpoint, config)
        tokenizer = PretrainedTokenizer(files, _encoder_ids(config, files))
        pooling, dense_folder = read_pooling(checkpoint)
        if pooling.lowercases:
            tokenizer = lowercasing(tokenizer)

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


def _turn_end(files: Files, codec: Codec) -> int | None:
    """Return the special token with which the chat template ends a reply, if there is one."""
    if not ((source := template_source(files)) and isinstance(codec, TokenizersCodec)):
        return None
    turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _REPLY}]
    try:
        template = ChatTemplate(source, special_tokens(read_settings(files)), codec.tokenizer)
        after = template.render(turns, as_prompt=False).partition(_REPLY)[2].lstrip()
    except InputError:  # The preprocessor reports a faulty template, with advice.
        return None
    return next((codec.ids[x] for x in codec.special_tokens if after.startswith(x)), None)


def _generator_ids(
    settings: Mapping[str, Any], named: dict[str, int], turn_end: int | None
) -> IdMap:
    ends = as_list(settings.get("eos_token_id"))
    if not ends:
        raise InputError("it names no eos_token_id")
    end = named["eos_token"] if named.get("eos_token") in ends else ends[0]
    end = end if turn_end is None else turn_end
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


def _named_ids(files: Files, codec: Codec) -> dict[str, int]:
    ids = codec.ids
    tokens = {"unk_token": "<unk>", **special_tokens(read_settings(files))}
    return {role: ids[token] for role, token in tokens.items() if token in ids}
