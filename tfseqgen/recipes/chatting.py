"""The `chat` recipe."""

import dataclasses
import sys

from tfseqgen.errors import InputError, SettingError
from tfseqgen.ratings.options import SCALE
from tfseqgen.recipes.decoding import WritingSettings
from tfseqgen.recipes.outputs import Summary
from tfseqgen.recipes.settings import File, recipe, setting
from tfseqgen.recipes.shared_settings import OUTPUTS

_NOT_FOR_CONVERSATIONS = ("no_chat", "json", "sentences", "encoding")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChatCommandSettings(WritingSettings):
    """Talk to a model. With --out, rate or correct its replies as you go.

    Replies are streamed as text, so there is no beam search and no JSON.
    """

    out: File | None = setting(OUTPUTS, "RATINGS.jsonl", "each rating or edit is added at once")
    scale: tuple[float, float] | None = setting(
        OUTPUTS, "LOW HIGH", "the range of the scores", default=" ".join(map(str, SCALE))
    )
    # The replies are the output, so the closing line goes to standard error.
    emit = None
    unlisted = ("beam", "length_penalty", "n_best", "no_sentences", *_NOT_FOR_CONVERSATIONS)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("out", by=["scale"])
        self.refuse(["beam"], "has no output until its search ends, and a reply is streamed")
        self.refuse(_NOT_FOR_CONVERSATIONS, "does not apply to a conversation")
        if self.scale and not self.scale[0] < self.scale[1]:
            raise SettingError("`scale` must be the lowest score and then the highest")


@recipe(ChatCommandSettings)
def chat(settings: ChatCommandSettings) -> Summary:
    """Answer each line of the standard input, with the conversation so far as its history."""
    from tfseqgen.ratings.dialogue import Dialogue
    from tfseqgen.ratings.log import RatingLog

    scale = settings.scale or SCALE
    log = None if settings.out is None else RatingLog(settings.out, scale)
    controls = settings.read_controls()
    model, to = dataclasses.replace(settings, system=None).load_model()
    if not model.is_conditional:
        raise InputError(f"{settings.model}: goes on from a text, and answers none; use generate")
    dialogue = Dialogue(
        model,
        system_prompt=model.system_prompt if settings.system is None else settings.system,
        options={"sampler": settings.sampler_for(model), "to": to} | controls,
        retry_sampler=dataclasses.replace(settings, seed=None).random_sampler(),
        log=log,
        scale=scale,
    )
    dialogue.run(sys.stdin)
    count = 0 if log is None else len(log.ratings)
    text = f"{settings.out} holds {count} {'rating' if count == 1 else 'ratings'}." if log else ""
    return Summary(text, {"file": settings.out, "ratings": count})
