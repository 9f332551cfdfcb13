"""The tokens that tell M2M100, NLLB and mBART which language they read, and which to write."""

import dataclasses
import difflib
import json
import re
from typing import Any

from tfseqgen.errors import InputError, SettingError
from tfseqgen.pretrained import tokenizer_edits as edits
from tfseqgen.pretrained.codecs import Files, TokenizersCodec
from tfseqgen.pretrained.tokenizer_settings import changed_settings, read_settings

# In the order of their ids, which follow those of the vocabulary.
_OF_M2M100 = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl "
    "gu ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn "
    "mr ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn "
    "tr uk ur uz vi wo xh yi yo zh zu "
)
_OF_WMT21 = "en ha is ja cs ru zh de"
_OF_MBART = (
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT "
    "lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN "
)
_ADDED_IN_MBART50 = (
    "af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF "
    "pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI "
)
_TOKEN_PATTERNS = {
    "M2M100": r"__([a-z]{2,3})__",
    "Nllb": r"([a-z]{3}_[A-Z][a-z]{3})",
    "MBart": r"([a-z]{2}_[A-Z]{2})",
    "MBart50": r"([a-z]{2}_[A-Z]{2})",
}


@dataclasses.dataclass(frozen=True)
class Languages:
    """The codes that a user has given. None takes the checkpoint's own, if it names one."""

    source: str | None = None
    target: str | None = None


def language_tokens(kind: str, settings: dict[str, Any]) -> list[str]:
    """Return the tokens that a kind of tokenizer adds after its SentencePiece vocabulary."""
    if kind == "M2M100":
        codes = _OF_WMT21 if settings.get("language_codes") == "wmt21" else _OF_M2M100
        return [f"__{code}__" for code in codes.split()]
    if kind == "Nllb":
        return settings.get("additional_special_tokens") or settings.get("extra_special_tokens", [])
    return (_OF_MBART + _ADDED_IN_MBART50 * (kind == "MBart50")).split()


def with_languages(
    files: Files, generation: dict[str, Any], kind: str, given: Languages
) -> tuple[Files, dict[str, Any]]:
    """Return a tokenizer that marks the source's language, and settings that force the target's.

    Args:
        kind: the tokenizer's class in Transformers, without "Tokenizer".
    """
    if kind not in _TOKEN_PATTERNS:
        if given != Languages():
            raise SettingError(
                "`source_language` and `target_language` are for M2M100, NLLB and mBART; this "
                "checkpoint has no language tokens, or its tokenizer holds them already"
            )
        return files, generation
    settings = read_settings(files)
    codec = TokenizersCodec(files, settings)
    matches = (re.fullmatch(_TOKEN_PATTERNS[kind], token) for token in codec.special_tokens)
    ids = {match[1]: codec.ids[match[0]] for match in matches if match}
    setting = "decoder_start_token_id" if kind == "MBart" else "forced_bos_token_id"
    forced = next((code for code in ids if ids[code] == generation.get(setting)), None)
    source = _checked("source_language", given.source or settings.get("src_lang"), ids)
    target = _checked("target_language", given.target or forced or settings.get("tgt_lang"), ids)

    end, is_last = codec.ids["</s>"], kind == "MBart" or settings.get("legacy_behaviour")
    around = ([], [end, ids[source]]) if is_last else ([ids[source]], [end])
    description = json.dumps(edits.with_special_ids(codec, *around)).encode()
    files = changed_settings(files, src_lang=source, tgt_lang=target)
    return {**files, "tokenizer.json": description}, {**generation, setting: ids[target]}


def _checked(name: str, code: str | None, ids: dict[str, int]) -> str:
    if code is None:
        examples = ", ".join(sorted(ids, key=ids.__getitem__)[:3])
        raise SettingError(
            f"this model knows {len(ids)} languages: give `{name}`, as in {examples}"
        )
    if code not in ids:
        starting = [x for x in sorted(ids) if x.lower().startswith(str(code)[:2].lower())]
        near = difflib.get_close_matches(str(code), ids) + starting or sorted(ids)
        codes = ", ".join(list(dict.fromkeys(near))[:8])
        raise InputError(f"it has no language {code!r}; its codes include {codes}")
    return code
