"""The settings that say how a model is spoken to."""

from typing import Any

from tfseqgen.recipes.settings import switch
from tfseqgen.recipes.shared_settings import INPUTS


def chat_switch() -> Any:
    """Return the field for `--chat`."""
    return switch(INPUTS, "each input is a user's message, for a pretrained model's chat template")
