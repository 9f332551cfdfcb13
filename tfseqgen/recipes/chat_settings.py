"""The settings that say how a model is spoken to."""

import dataclasses
from typing import Any

from tfseqgen.recipes.settings import Flag, Switch, setting, switch
from tfseqgen.recipes.shared_settings import INPUTS, TextSettings

_CHAT = Flag(
    INPUTS,
    None,
    "each plain prompt is a user's message, for a checkpoint's chat template",
    default="if it has one",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChatSettings(TextSettings):
    """The settings of a command that gives prompts to a model."""

    # None and False differ here, so this is no plain switch.
    chat: Switch | None = dataclasses.field(default=None, metadata={"flag": _CHAT})
    no_chat: Switch = switch(INPUTS, "a checkpoint reads plain prompts raw", command_only=True)
    system: str | None = setting(
        INPUTS, "TEXT", "the system prompt of the inputs that have none", default="the model's"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chat:
            self.refuse(["no_chat"], "cannot go with `chat`")

    @property
    def chat_options(self) -> dict[str, Any]:
        """The arguments `chat` and `system` of `load_generator`."""
        return {"chat": False if self.no_chat else self.chat, "system": self.system}
