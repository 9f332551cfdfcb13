"""The `rate` recipe."""

import dataclasses
import signal
from typing import TYPE_CHECKING

from tfseqgen import ratings
from tfseqgen.engine import signals
from tfseqgen.errors import InputError, SettingError
from tfseqgen.ratings.options import HOST, PORT, SCALE
from tfseqgen.recipes.chat_settings import ChatSettings
from tfseqgen.recipes.outputs import Summary, note
from tfseqgen.recipes.settings import (
    File,
    Positive,
    Seed,
    Switch,
    Whole,
    argument,
    recipe,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import (
    INPUTS,
    MODEL_NAMES,
    OUTPUTS,
    column_setting,
    seed_setting,
)
from tfseqgen.samplers.options import TEMPERATURE

if TYPE_CHECKING:
    from tfseqgen.generation.generator import Generator

_QUESTIONS = "Questions"
_WEB = "The web page"
_UNPROMPTED_TEXTS = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class RateSettings(ChatSettings):
    """Collect human feedback for RLHF or DPO, in the terminal or on a web page."""

    model: str = argument("MODEL", f"{MODEL_NAMES}; or a CTranslate2 export")
    other_model: str | None = argument(
        "OTHER_MODEL", "on the web page: compare the two, blind", optional=True
    )
    input: File | None = setting(
        INPUTS,
        "FILE",
        "the prompts, as lines or as a table's texts or messages; a language model needs none",
    )
    column: str | None = column_setting("the input")
    out: File = setting(OUTPUTS, "RATINGS.jsonl", "each answer is added at once", required=True)
    pairs: Switch = switch(_QUESTIONS, "collect preference pairs in place of scores")
    scale: tuple[float, float] | None = setting(
        _QUESTIONS, "LOW HIGH", "the range of the scores", default=" ".join(map(str, SCALE))
    )
    temperature: Positive | None = setting(
        _QUESTIONS, "T", "sample the replies at this temperature", default=TEMPERATURE
    )
    web: Switch = switch(_WEB, "serve a page on which several people can rate")
    host: str | None = setting(
        _WEB, "ADDRESS", "the address to listen on", default=f"{HOST}, this machine alone"
    )
    port: Whole | None = setting(_WEB, "N", "the port; 0 takes any that is free", default=PORT)
    seed: Seed | None = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("input", by=["column"])
        if not self.web and self.given("other_model", "host", "port"):
            raise SettingError("a second model, `host` and `port` need `web`")
        if self.other_model == self.model:
            raise SettingError("a comparison needs two different models")
        if self.pairs:
            self.refuse(["scale"], "is for scores, and cannot go with `pairs`")
        if self.other_model:
            self.refuse(["scale"], "is for scores, and two models are compared in pairs")


@recipe(RateSettings)
def rate(settings: RateSettings) -> Summary:
    """Ask people to rate a model's replies, and add their answers to a file."""
    model = settings.load_writer(settings.model)
    prompts = _read_prompts(settings, model)
    options = settings.given("pairs", "scale", "temperature", "seed", "host", "port")
    if settings.web:
        models = {settings.model: model}
        if settings.other_model:
            models[settings.other_model] = settings.load_writer(settings.other_model)
        with signals.handled_by(signal.default_int_handler):  # The usual way to end, with a result.
            study = ratings.rate_on_web(models, prompts, settings.out, **options)
        return Summary(str(study), {"file": settings.out, **study.to_dict()})
    count = len(ratings.rate(model, prompts, settings.out, **options))
    note("")
    text = f"{settings.out} holds {count} {'rating' if count == 1 else 'ratings'}."
    return Summary(text, {"file": settings.out, "ratings": count})


def _read_prompts(settings: RateSettings, model: "Generator") -> list[str]:
    from tfseqgen.data.prompts import Chat, as_messages
    from tfseqgen.data.tables.examples import column_or_lines

    if settings.input is None:
        if model.is_conditional:
            raise SettingError(f"{settings.model}: this model needs prompts; give `input`")
        return [""] * _UNPROMPTED_TEXTS
    prompts = [line for line in column_or_lines(settings.input, settings.column) if line.strip()]
    if not prompts:
        raise InputError(f"{settings.input}: every line is blank")
    # Raters judge a reply by it. Two models are each compared under their own.
    if system_prompt := settings.system if settings.other_model else model.system_prompt:
        return [Chat(as_messages(prompt).under(system_prompt)) for prompt in prompts]
    return prompts
