"""The settings that say how a model is spoken to."""

import dataclasses
from typing import Any

from tfseqgen.pretrained.names import is_export
from tfseqgen.recipes.settings import Flag, Switch, setting, switch
from tfseqgen.recipes.shared_settings import INPUTS, TextSettings
from tfseqgen.storage import PathLike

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

    source_language: str | None = setting(
        INPUTS, "CODE", "for NLLB, M2M100 and mBART: the language to read, as in eng_Latn"
    )
    target_language: str | None = setting(INPUTS, "CODE", "the language that they are to write")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.chat:
            self.refuse(["no_chat"], "cannot go with `chat`")

    @property
    def chat_options(self) -> dict[str, Any]:
        """The arguments of `load_generator` that say how a model reads."""
        languages = self.given("source_language", "target_language")
        return {"chat": False if self.no_chat else self.chat, "system": self.system, **languages}

    def load_writer(self, name: PathLike, quantization: str | None = None, **limits: Any) -> Any:
        """Load a generator, or a CTranslate2 export of one, which needs no TensorFlow."""
        if not is_export(name):
            from tfseqgen.generation.loading import load_generator

            return load_generator(name, compile=False, **self.chat_options, **limits)
        from tfseqgen.generation.exported import ExportedGenerator

        model, options = ExportedGenerator(name, quantization=quantization), self.chat_options
        if options["chat"] not in (None, model.chat):
            self.refuse(["chat", "no_chat"], "was fixed when the export was written")
        self.refuse(["source_language", "target_language"], "was fixed when the export was written")
        if self.system is not None:
            model.system_prompt = self.system
        return model
