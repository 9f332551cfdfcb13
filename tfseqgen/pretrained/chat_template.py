"""A checkpoint's own way of spelling a conversation, rendered in Jinja's sandbox."""

import datetime
import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox

from tfseqgen.data.conversations import Message
from tfseqgen.errors import InputError


class _GenerationTag(jinja2.ext.Extension):
    """Some templates mark the assistant's turns with `{% generation %}`, which writes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_GenerationTag, jinja2.ext.loopcontrols],
        )
        environment.filters["tojson"] = _to_json
        names = {**special_tokens, "raise_exception": _refuse, "strftime_now": _format_now}
        try:
            self._template = environment.from_string(source, names)
        except jinja2.TemplateError as error:
            raise InputError(f"the checkpoint's chat template is faulty: {error}") from error

    def render(self, messages: Sequence[Message], *, as_prompt: bool) -> str:
        """Spell a conversation, and `as_prompt` the beginning of the assistant's next turn too."""
        try:
            return self._template.render(messages=messages, add_generation_prompt=as_prompt)
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError) as error:
            raise InputError(f"the chat template refuses a conversation: {error}") from error

    def segments(self, messages: Sequence[Message], end_token: str) -> list[tuple[str, str]]:
        """Return for each turn of the assistant the text since its last turn, and its reply.

        End to end, with the end token after each reply, these spell the conversation.
        """
        segments, done = [], ""
        for index, message in enumerate(messages):
            if message["role"] != "assistant":
                continue
            prompt = self.render(messages[:index], as_prompt=True)
            whole = self.render(messages[: index + 1], as_prompt=False)
            if not (prompt.startswith(done) and whole.startswith(prompt)):
                raise InputError(
                    "this chat template rewrites earlier turns as a conversation grows: "
                    "train on prompts and completions"
                )
            reply, is_ended, _ = whole[len(prompt) :].rpartition(end_token)
            if not is_ended:
                raise InputError(f"this chat template does not end a turn with {end_token}")
            segments.append((prompt[len(done) :], reply))
            done = prompt + reply + end_token
        return segments


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _format_now(pattern: str) -> str:
    return datetime.datetime.now().strftime(pattern)


def _to_json(value: Any, **settings: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **settings})  # Jinja's own escapes HTML.
