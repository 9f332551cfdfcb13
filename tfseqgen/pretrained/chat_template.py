"""A checkpoint's own way of spelling a conversation, rendered in Jinja's sandbox.

A CTranslate2 export holds a copy of this file, so it imports only `InputError` from the library.
"""

import bisect
import datetime
import itertools
import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import jinja2
import jinja2.ext
import jinja2.parser
import jinja2.sandbox
import tokenizers

from tfseqgen.errors import InputError

Message = Mapping[str, Any]

# Unicode keeps these two for a program's own use. Inside a token's spelling, they make it text.
_LITERAL = "\ufdd0\ufdd1"
_PROBE = [{"role": role, "content": "?"} for role in ("user", "assistant", "user")]


class Encoding(NamedTuple):
    """The checkpoint's ids for a rendered text, and the place in that text at which each ends."""

    ids: list[int]
    ends: list[int]


class _GenerationTag(jinja2.ext.Extension):
    """Some templates mark the assistant's turns with `{% generation %}`, which writes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    """Turns messages into the ids that Transformers' `apply_chat_template` gives.

    It differs in one way: a control token that a message spells is read as ordinary characters.

    Args:
        special_tokens: by their roles, such as `eos_token`.

    Attributes:
        turn_tokens: the added tokens that open and close the turns.
        control_tokens: those that no message but the assistant's can hold.
        openings, reply_cue: what a rendered prompt begins with, and what opens its reply.
    """

    def __init__(
        self, source: str, special_tokens: Mapping[str, str], tokenizer: tokenizers.Tokenizer
    ) -> None:
        self._template = _compiled(source, special_tokens)
        self._tokenizer = tokenizer
        added = tokenizer.get_added_tokens_decoder().values()
        words = {x.content for x in added if len(x.content.strip()) > 1}
        special = words & {x.content for x in added if x.special}
        probe = self._render(_PROBE, None, as_prompt=False)
        self.turn_tokens = {token for token in words if token in probe}
        # The assistant may write such tokens as `<think>` and `<tool_call>`.
        self.control_tokens = special | self.turn_tokens | {x for x in words if x in source}
        self._of_assistant = _any_of(special | self.turn_tokens)
        self._of_others = _any_of(self.control_tokens)
        history = self._render(_PROBE[:1], None, as_prompt=False)
        prompt = self._render(_PROBE[:1], None, as_prompt=True)
        before, _, after = prompt.rpartition("?")
        self._start = special_tokens.get("bos_token", "")
        cue = prompt.removeprefix(history) if prompt.startswith(history) else ""
        self.reply_cue = (cue.strip() or after.strip()).partition("\n")[0]
        self.openings = self._openings(before)

    def render(self, messages: Sequence[Message], *, as_prompt: bool) -> str:
        """Spell a conversation for `encode`, and `as_prompt` the start of the next reply too."""
        literal = [
            _as_literal(x, self._of_assistant if x["role"] == "assistant" else self._of_others)
            for x in messages
        ]
        tools = _as_literal(getattr(messages, "tools", None), self._of_others)
        return self._render(literal, tools, as_prompt=as_prompt)

    def as_reply(self, text: str) -> str:
        """Return a reply's text for `encode`, without the template."""
        return _as_literal(text, self._of_assistant)

    def encode(self, rendered: str) -> Encoding:
        parts = rendered.split(_LITERAL)
        marks = list(itertools.accumulate(map(len, parts[:-1])))
        encoding = self._tokenizer.encode("".join(parts), add_special_tokens=False)
        ids, ends = [], []
        for number, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            marks_before = bisect.bisect_left(marks, end)
            pieces = [number]
            if marks_before and marks[marks_before - 1] > start:
                token = self._tokenizer.id_to_token(number)
                pieces = self.spelled(token) if token in self.control_tokens else pieces
            ids += pieces
            ends += [end + marks_before * len(_LITERAL)] * len(pieces)
        return Encoding(ids, ends)

    def spelled(self, token: str) -> list[int]:
        """Return the ids of a token's characters."""
        ids = []
        for character in token:
            number = self._tokenizer.token_to_id(character) if character.isascii() else None
            encoded = self._tokenizer.encode(character, add_special_tokens=False).ids
            ids += encoded if number is None else [number]
        return ids

    def is_rendered(self, text: str) -> bool:
        """Return whether a text opens as this template does, and has its cue for a reply."""
        return text.startswith(self.openings) and self.reply_cue in text

    def cut(self, ids: list[int], messages: Sequence[Message], limit: int) -> list[int]:
        """Cut a prompt whose last turn alone is too long. It keeps its opening and its end."""
        if len(ids) <= limit:
            return ids
        first = next((n for n, x in enumerate(messages) if x["role"] != "system"), 0)
        marked = [*messages[:first], {"role": "user", "content": _LITERAL}]
        opening = self._render(marked, getattr(messages, "tools", None), as_prompt=True)
        kept = min(len(self.encode(opening.partition(_LITERAL)[0]).ids), limit // 2)
        return ids[:kept] + ids[kept - limit :]

    def _render(self, messages: Sequence[Message], tools: Any, *, as_prompt: bool) -> str:
        names = {"tools": tools, "documents": None, "add_generation_prompt": as_prompt}
        try:
            return self._template.render(messages=messages, **names)
        except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError) as error:
            raise InputError(f"the chat template refuses a conversation: {error}") from error

    def _openings(self, before_first_message: str) -> tuple[str, ...]:
        """Return how a rendered prompt can begin: with or without a system prompt."""
        befores = [before_first_message]
        try:
            messages = [{"role": "system", "content": "?"}, _PROBE[0]]
            befores.append(self._render(messages, None, as_prompt=True).partition("?")[0])
        except InputError:  # Some templates take no system prompt.
            pass
        befores += [text.removeprefix(self._start) for text in befores]
        first_token = _any_of(self.turn_tokens).match
        starts = (found[0] if (found := first_token(x)) else x.partition("\n")[0] for x in befores)
        return tuple(sorted({start for start in starts if start.strip()}))


def with_default_system_prompt(source: str, system_prompt: str) -> str:
    """Return a template that gives this system prompt to every conversation without one."""
    message = json.dumps({"role": "system", "content": system_prompt}, ensure_ascii=False)
    return (
        "{% if messages[0]['role'] != 'system' %}"
        f"{{% set messages = [{message}] + messages %}}"
        # Not `endif %}`, after which Jinja would drop a line break that opens the template.
        "{% endif %}{{ '' }}" + source
    )


def _compiled(source: str, special_tokens: Mapping[str, str]) -> jinja2.Template:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, jinja2.ext.loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    names = {**special_tokens, "raise_exception": _refuse, "strftime_now": _format_now}
    try:
        return environment.from_string(source, names)
    except jinja2.TemplateError as error:
        raise InputError(f"the checkpoint's chat template is faulty: {error}") from error


def _any_of(tokens: Collection[str]) -> re.Pattern[str]:
    longest_first = sorted(tokens, key=lambda token: (-len(token), token))
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


def _as_literal(value: Any, tokens: re.Pattern[str]) -> Any:
    """Mark these tokens as text, in every string of a JSON value."""
    if isinstance(value, str):
        return tokens.sub(lambda found: found[0][0] + _LITERAL + found[0][1:], value)
    if isinstance(value, Mapping):
        return {_as_literal(key, tokens): _as_literal(x, tokens) for key, x in value.items()}
    if isinstance(value, list):
        return [_as_literal(item, tokens) for item in value]
    return value


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _format_now(pattern: str) -> str:
    return datetime.datetime.now().strftime(pattern)


def _to_json(value: Any, **settings: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **settings})  # Jinja's own escapes HTML.
