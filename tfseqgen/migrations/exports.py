"""The settings of a CTranslate2 folder of format 1."""

from collections.abc import Callable
from typing import Any

_OF_A_TOKENIZER = {"escapes": [], "trims": [], "unescapes": [], "keeps_spaces": False}
_OF_A_MODEL = {"sentences": False, "system_prompt": None, "max_total_length": None, "chat": False}


def upgrade_export(settings: dict[str, Any], read_template: Callable[[], Any]) -> dict[str, Any]:
    """Return `tfseqgen.json` in today's format.

    Format 1 has no stand-ins for spaces, and of a chat template only the text around one message.
    """
    if settings["format_version"] > 1:
        return settings
    upgraded = {**_OF_A_MODEL, "forces_end": False, **settings}
    for side in ("source", "target"):
        upgraded[side] = {**_OF_A_TOKENIZER, **settings[side]}
        if "pass_through" in upgraded[side]:
            upgraded[side]["pass_through"].setdefault("capitals", None)
    if settings.get("opening") or settings.get("closing"):
        upgraded |= {"chat": True, "template": read_template()}
    return upgraded
