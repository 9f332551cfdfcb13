"""A checkpoint's generation settings, apart from sampling and beams, which the user chooses."""

from collections.abc import Mapping
from typing import Any

from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.pretrained.families.family import require_setting
from tfseqgen.pretrained.ids import IdMap
from tfseqgen.samplers.rules import Rules

_FIXED = {
    "encoder_repetition_penalty": 1.0,
    "encoder_no_repeat_ngram_size": 0,
    "exponential_decay_length_penalty": None,
    "forced_decoder_ids": None,
    "force_words_ids": None,
    "guidance_scale": 1.0,
    "sequence_bias": None,
    "stop_strings": None,
    "watermarking_config": None,
}
_IMPLEMENTED = (
    "bad_words_ids",
    "begin_suppress_tokens",
    "bos_token_id",
    "decoder_start_token_id",
    "eos_token_id",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "max_length",
    "max_new_tokens",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "pad_token_id",
    "repetition_penalty",
    "suppress_tokens",
)
_CHOSEN_BY_USER = ("early_stopping", "length_penalty", "num_beams")


def generation_settings(config: Mapping[str, Any], own: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the settings of `generation_config.json`, or an older checkpoint's `config.json`."""
    if own is None:
        own = {name: config.get(name) for name in (*_IMPLEMENTED, *_FIXED, *_CHOSEN_BY_USER)}
    settings = {name: value for name, value in own.items() if value is not None}
    for name, value in _FIXED.items():
        require_setting(name, settings.get(name), value)
    longer_words = [ids for ids in settings.get("bad_words_ids", []) if len(ids) > 1]
    require_setting("bad_words_ids of several tokens", longer_words, [])
    return settings


def as_list(ids: int | list[int] | None) -> list[int]:
    if ids is None:
        return []
    return ids if isinstance(ids, list) else [ids]


def generation_rules(settings: Mapping[str, Any], id_map: IdMap) -> Rules:
    def ours(ids: Any) -> tuple[int, ...]:
        return tuple(id_map.ours(as_list(ids)).tolist())

    bad_words = [ids[0] for ids in settings.get("bad_words_ids", []) if ids != [id_map.end]]
    forced = ours(settings.get("forced_bos_token_id"))
    return Rules(
        forced_first=forced[0] if forced else PADDING_ID,
        forces_end="forced_eos_token_id" in settings,
        min_length=settings.get("min_length", 0),
        min_new_tokens=settings.get("min_new_tokens", 0),
        no_repeat_ngram_size=settings.get("no_repeat_ngram_size", 0),
        repetition_penalty=settings.get("repetition_penalty", 1.0),
        banned=ours(bad_words + settings.get("suppress_tokens", [])),
        banned_first=ours(settings.get("begin_suppress_tokens")),
        other_ends=tuple(x for x in ours(settings.get("eos_token_id")) if x != END_ID),
    )
