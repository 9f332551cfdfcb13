"""How an input becomes a teacher's prompt."""

import dataclasses

from tfseqgen.errors import InputError

PLACE = "{text}"


@dataclasses.dataclass(frozen=True)
class Template:
    """A prompt in which `{text}` stands for the input. Any other brace is text, as is the input.

    >>> Template('Write {"name": ...} for: {text}').fill("{text} {0}")
    'Write {"name": ...} for: {text} {0}'
    """

    text: str = PLACE

    def __post_init__(self) -> None:
        if PLACE not in self.text:
            raise InputError(f"the prompt {self.text!r:.60} has no {PLACE}, where the input goes")

    def fill(self, source: str) -> str:
        """Return the prompt for an input. In a conversation, the last message is filled in."""
        from tfseqgen.data.prompts import Chat  # NumPy would slow `--help`.

        if isinstance(source, Chat) and source.messages:
            last = source.messages[-1]
            filled = {**last, "content": self.text.replace(PLACE, last["content"])}
            return Chat(source.messages.part(0, -1).followed_by([filled]))
        return self.text.replace(PLACE, source)
