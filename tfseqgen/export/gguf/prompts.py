"""How llama.cpp and Ollama are to make a prompt of a user's messages."""

import dataclasses
import json
import re
from typing import Any, Self

from tfseqgen.errors import InputError
from tfseqgen.export.gguf.network import inexpressible
from tfseqgen.export.gguf.vocabulary import Vocabulary
from tfseqgen.pretrained.chat_template import ChatTemplate, with_default_system_prompt
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.pretrained.tokenizer_settings import read_settings, special_tokens

_ONE_A_LINE = (
    "{% for message in messages %}{{ message['content'] }}"
    "{% if not loop.last %}{{ '\\n' }}{% endif %}{% endfor %}"
)
_ROLES = ("system", "user", "assistant", "user", "assistant", "user")
_MARK = "\ue000"  # Stands for a message's text.


@dataclasses.dataclass(frozen=True)
class Prompts:
    """What goes into the file, so that both programs read a prompt as the model does.

    Attributes:
        source: the chat template, in Jinja. A model without one gets messages one a line.
        start: the token that opens every prompt, if any does.
        adds_space: whether llama.cpp is to put a space before each stretch of plain text.
    """

    source: str
    template: ChatTemplate
    start: str
    adds_space: bool

    @classmethod
    def of(cls, preprocessor: Any, vocabulary: Vocabulary) -> Self:
        tokenizer, source = preprocessor.source_tokenizer, _ONE_A_LINE
        codec, tokens = tokenizer.codec, special_tokens(read_settings(tokenizer.files))
        start = "".join(tokenizer.vocabulary[RESERVED + x] for x in codec.before)
        if preprocessor.chat:
            source = tokenizer.template_source
        elif preprocessor.has_separator and vocabulary.split not in ("qwen2", "llama-bpe"):
            source += "{{ '\\n' }}"
        elif codec.after or len(codec.before) > 1:
            # Those two kinds of tokenizer would merge a line break with a prompt's full stop.
            raise inexpressible("the tokens that this model puts after each prompt")
        if preprocessor.system_prompt:
            source = with_default_system_prompt(source, preprocessor.system_prompt)
        adds_space = vocabulary.spaced != "never"
        if preprocessor.chat:
            opening = _parts(ChatTemplate(source, tokens, codec.tokenizer), ["user"])[0]
            start = start if opening.startswith(start) else ""
            if vocabulary.spaced == "first":  # llama.cpp would add one after each turn too.
                adds_space = False
                if not opening.startswith((" ", *codec.special_tokens)):
                    source = "{{ ' ' }}" + source
        return cls(source, ChatTemplate(source, tokens, codec.tokenizer), start, adds_space)

    def for_ollama(self) -> str:
        """Return the template in Go's language, from the texts that it puts between messages."""
        first_user, cue = _parts(self.template, ["user"])
        try:
            system, after_system, reply, later_user, *rest = _parts(self.template, list(_ROLES))
        except InputError:  # It takes no system prompt.
            system, after_system = first_user, "\n\n"
            _, reply, later_user, *rest = _parts(self.template, list(_ROLES[1:]))
        if rest != [reply, later_user, cue]:
            raise inexpressible("this chat template for Ollama, since no two turns are alike")
        system, first_user = (x.removeprefix(self.start) for x in (system, first_user))
        branches = {
            'if eq .Role "assistant"': reply,
            'else if and (eq $last "") (eq .Role "system")': system,
            'else if eq $last ""': first_user,
            'else if eq .Role "system"': self._before_later_system() or later_user,
            'else if eq $last "system"': after_system,
            "else": later_user,
        }
        before = "".join(f"{{{{ {test} }}}}{_in_go(text)}" for test, text in branches.items())
        turn = before + "{{ end }}{{ .Content }}{{ $last = .Role }}"
        ending = '{{ if ne $last "assistant" }}' + _in_go(cue) + "{{ end }}"  # Or it is begun.
        return '{{ $last := "" }}{{ range .Messages }}' + turn + "{{ end }}" + ending

    def _before_later_system(self) -> str | None:
        try:
            return _parts(self.template, ["user", "assistant", "system", "user"])[2]
        except InputError:  # It takes a system message only at the start.
            return None


def _parts(template: ChatTemplate, roles: list[str]) -> list[str]:
    """Return what a template writes before, between and after messages of these roles."""
    messages = [{"role": role, "content": _MARK} for role in roles]
    parts = re.sub("\ufdd0\ufdd1", "", template.render(messages, as_prompt=True)).split(_MARK)
    if len(parts) != len(roles) + 1:
        raise InputError("the chat template does not write each message once")
    return parts


def _in_go(text: str) -> str:
    """Return a string constant, in which a system prompt stays text to Go and to Ollama."""
    return f"{{{{ {json.dumps(text, ensure_ascii=False)} }}}}" if text else ""
