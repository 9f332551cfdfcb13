from typing import Any

from tfseqgen.engine.loading import load
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.from_pretrained import from_pretrained
from tfseqgen.generation.generator import Generator
from tfseqgen.pretrained.names import is_export, is_pretrained
from tfseqgen.storage import PathLike

_KEEPS_SETTINGS = (
    "is for a model from the hub or a Transformers folder: "
    "one of ours keeps the settings that it was made with"
)


def load_generator(
    name: PathLike,
    *,
    lora: int | None = None,
    chat: bool | None = None,
    system: str | None = None,
    compile: bool = True,
    **settings: Any,
) -> Generator:
    """Load a `.keras` file, or with settings a Transformers folder or a model of the hub."""
    if is_export(name):
        raise InputError(
            f"{name}: is an export, which only generate, chat and rate take: give the .keras file"
        )
    if is_pretrained(name):
        model = from_pretrained(name, lora_rank=lora, chat=chat, **settings)
        return with_settings(model, system=system)
    refuse_pretrained_settings(lora=lora, **settings)
    model = load(name, compile=compile)
    if not isinstance(model, Generator):
        raise InputError(f"{name}: holds a {type(model).__name__}, which does not write text")
    return with_settings(model, chat=chat, system=system)


def with_settings(
    model: Generator, *, chat: bool | None = None, system: str | None = None, **settings: Any
) -> Generator:
    """Give a model its system prompt, and refuse any setting that it was not made with."""
    refuse_pretrained_settings(**settings)
    if chat is not None and chat != model.preprocessor.chat:
        raise SettingError(f"`{'chat' if chat else 'no_chat'}` {_KEEPS_SETTINGS}")
    if system is not None:
        model.system_prompt = system
    return model


def refuse_pretrained_settings(**settings: Any) -> None:
    for name, value in settings.items():
        if value is not None and value is not False:
            raise SettingError(f"`{name}` {_KEEPS_SETTINGS}")
