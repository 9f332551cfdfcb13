"""A checkpoint's vocabulary, cut to the tokens that a corpus uses and those that spell the rest."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.pretrained.codecs import SPACE_MARK, TokenizersCodec
from tfseqgen.pretrained.generation_rules import as_list
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.pretrained.row_growth import with_new_tables
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.pretrained.tokenizer_edits import Description
from tfseqgen.pretrained.tokenizer_growth import with_description
from tfseqgen.pretrained.tokenizer_settings import changed_settings, read_settings

_BYTE = re.compile("<0x[0-9A-F]{2}>")
_TRIMMED = "trimmed_from"  # In the tokenizer's settings: how many rows the checkpoint had.


class Trimmed(NamedTuple):
    tokenizer: PretrainedTokenizer
    generation: dict[str, Any]
    backbone: GeneratorBackbone


def is_trimmed(tokenizer: PretrainedTokenizer) -> bool:
    return _TRIMMED in read_settings(tokenizer.files)


def check_trimmable(tokenizer: Any) -> None:
    if not isinstance(tokenizer, PretrainedTokenizer):
        raise InputError("only a pretrained model's vocabulary can be trimmed")
    codec = tokenizer.codec
    if not (isinstance(codec, TokenizersCodec) and codec.model_kind in ("BPE", "Unigram")):
        raise InputError("only a tokenizer.json of byte pairs or of a unigram model can be trimmed")


def trimmed(
    tokenizer: PretrainedTokenizer,
    generation: Mapping[str, Any],
    backbone: GeneratorBackbone,
    used: Iterable[int],
) -> Trimmed:
    """Keep the `used` rows. The texts that used them split as before, and any other still can."""
    codec, old_map = tokenizer.codec, tokenizer.id_map
    assert isinstance(codec, TokenizersCodec)
    description, tokens = codec.describe(), {n: token for token, n in codec.ids.items()}
    rows = {*used, *old_map.reserved, *codec.before, *codec.after, *_named_rows(generation)}
    rows.update(row for adapter in backbone.token_adapters for row in adapter.rows.tolist())
    kept = {tokens[row] for row in rows if row in tokens}
    kept |= {token["content"] for token in description["added_tokens"]}
    kept |= _alphabet(description, codec.ids)
    kept = _with_parts(kept, description["model"].get("merges", []))
    order = sorted(rows | {codec.ids[token] for token in kept})
    new_ids = {old: new for new, old in enumerate(order)}

    _renumber(description, kept, new_ids)
    files = with_description(tokenizer.files, tokenizer, description)
    files = changed_settings(files, **{_TRIMMED: read_settings(files).get(_TRIMMED, old_map.rows)})
    special = {name: new_ids[row] for name, row in vars(old_map).items() if name != "rows"}
    id_map = IdMap(rows=len(order), **special)
    return Trimmed(
        PretrainedTokenizer(files, id_map),
        _with_new_ids(generation, new_ids),
        _with_rows(backbone, id_map, new_ids),
    )


def _alphabet(description: Description, tokens: Iterable[str]) -> set[str]:
    """Return the tokens in which any text can be spelled."""
    if description["model"].get("byte_fallback"):
        return {token for token in tokens if token == SPACE_MARK or _BYTE.fullmatch(token)}
    return {token for token in tokens if len(token) == 1}


def _with_parts(tokens: set[str], merges: list[list[str]]) -> set[str]:
    """Add every token through which byte-pair encoding may pass on its way to these."""
    parts: dict[str, list[str]] = {}
    for left, right in merges:
        parts.setdefault(left + right, []).extend((left, right))
    kept, newest = set(tokens), tokens
    while newest := {part for token in newest for part in parts.get(token, ())} - kept:
        kept |= newest
    return kept


def _renumber(description: Description, kept: set[str], new_ids: dict[int, int]) -> None:
    model = description["model"]
    if model["type"] == "BPE":
        model["vocab"] = {x: new_ids[row] for x, row in model["vocab"].items() if x in kept}
        model["merges"] = [pair for pair in model["merges"] if "".join(pair) in kept]
    else:
        model["vocab"] = [piece for piece in model["vocab"] if piece[0] in kept]
        model["unk_id"] = new_ids.get(model["unk_id"])
    for token in description["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    processor = description["post_processor"] or {}
    for step in processor.get("processors", [processor]):
        for run in step.get("special_tokens", {}).values():
            run["ids"] = [new_ids[row] for row in run["ids"]]
        for role in step.keys() & {"sep", "cls"}:
            step[role][1] = new_ids[step[role][1]]


def _names_tokens(setting: str) -> bool:
    return setting.endswith(("_token_id", "suppress_tokens", "bad_words_ids"))


def _named_rows(settings: Mapping[str, Any]) -> list[int]:
    """Return the tokens that start, end or pad a text. A banned token need not be kept."""
    values = (value for name, value in settings.items() if name.endswith("_token_id"))
    return [row for value in values for row in as_list(value) if row >= 0]


def _with_new_ids(settings: Mapping[str, Any], new_ids: dict[int, int]) -> dict[str, Any]:
    def renumbered(value: Any) -> Any:
        if isinstance(value, list):
            return [new for new in map(renumbered, value) if new not in (None, [])]
        return new_ids.get(value)

    changed = {name: renumbered(x) for name, x in settings.items() if _names_tokens(name)}
    return {**settings, **changed}


def _with_rows(
    backbone: GeneratorBackbone, id_map: IdMap, new_ids: dict[int, int]
) -> GeneratorBackbone:
    checkpoint = _with_new_ids(backbone.checkpoint_config, new_ids) | {"vocab_size": id_map.rows}
    config = backbone.get_config()
    config |= {"config": json.dumps(checkpoint), "id_map": dataclasses.asdict(id_map)}
    if taught := config.get("taught_tokens"):
        config["taught_tokens"] = {**taught, "rows": [new_ids[row] for row in taught["rows"]]}

    def kept_rows(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return values.take(list(new_ids), axis=int(values.shape[0] == shape[0]))

    return with_new_tables(backbone, config, kept_rows)
