"""A conversation between a person and a model, in which the person may rate or correct replies."""

import contextlib
import re
import signal
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TextIO

from tfseqgen.data.display import harmless
from tfseqgen.data.messages import Messages, read_messages
from tfseqgen.data.prompts import Chat, as_given
from tfseqgen.data.ratings import Choice, Rating, Scored, as_score
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.ratings.log import RatingLog
from tfseqgen.samplers import Sampler

_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)
_HELP = """\
/edit TEXT  replace the last reply by a better one
/rate N     score the last reply
/retry      sample another reply
/undo       take back your last message and its reply
/new        begin a new conversation
/quit       end, as Ctrl-D does
End a line with \\ to go on in the next. Begin with // for a message that begins with /."""


class _Cancelled(BaseException):
    """Ctrl-C at a terminal, which ends a reply or a half-typed line, and not the program."""


class Dialogue:
    """Reads a person's lines, and streams the replies to standard output.

    Args:
        model: a generator, or an export of one.
        options: the keywords of the model's `stream`.
        retry_sampler: draws the reply for `/retry`.
        log: takes each score, and each edit as a preference pair.
    """

    def __init__(
        self,
        model: Any,
        *,
        system_prompt: str | None,
        options: Mapping[str, Any],
        retry_sampler: Sampler,
        log: RatingLog | None,
        scale: Sequence[float],
    ) -> None:
        self._model, self._options, self._retry_sampler = model, options, retry_sampler
        self._system_prompt, self._log, self._scale = system_prompt or None, log, scale
        self._history = Messages()
        self._written: list[tuple[str, str]] = []  # Each prompt, and the model's own reply to it.
        self._logged: list[Rating] = []  # The feedback on the last reply.
        self._has_forgotten = False

    def run(self, lines: TextIO) -> None:
        """Answer until the lines end, or the person quits."""
        if not lines.isatty():  # Nobody is there to put a mistake right, so it ends the run.
            while self._take(_read_entry(lambda _: _next_line(lines))):
                pass
            return
        with contextlib.suppress(ImportError):  # It gives `input` its editing keys and history.
            import readline  # noqa: F401
        if self._system_prompt:
            _say(f"System prompt: {harmless(self._system_prompt)}")
        _say("Type a message and press Enter. /help lists the commands.")
        usual_handler = signal.signal(signal.SIGINT, _cancel)
        try:
            while self._take_typed():
                pass
        finally:
            signal.signal(signal.SIGINT, usual_handler)

    def _take_typed(self) -> bool:
        try:
            return self._take(_read_entry(_typed_line))
        except InputError as error:
            _say(f"error: {error}")
        except _Cancelled:
            _say("\nCancelled. Ctrl-D ends the conversation.")
        return True

    def _take(self, text: str | None) -> bool:
        """Answer a message or obey a command. Return whether the conversation goes on."""
        if text is None:
            return False
        commands: dict[str, Callable[[str], None]] = {
            "edit": self._edit,
            "rate": self._rate,
            "retry": lambda _: self._retry(),
            "undo": lambda _: self._undo(),
            "new": lambda _: self._begin_again(),
            "help": lambda _: _say(_HELP),
        }
        if command := _COMMAND.fullmatch(text.strip()):
            name = command[1].lower()
            if name in ("quit", "exit"):
                return False
            if name not in commands:
                raise InputError(f"there is no command /{name}; /help lists them")
            commands[name](command[2] or "")
        elif text.strip():
            self._answer(text[1:] if text.startswith("//") else text)
        return True

    def _answer(self, text: str) -> None:
        said = read_messages([{"role": "user", "content": text}], "the message")
        self._reply(self._history.followed_by(said), self._options)

    def _retry(self) -> None:
        self._require_reply()
        self._reply(self._history.part(0, -1), {**self._options, "sampler": self._retry_sampler})

    def _reply(self, history: Messages, options: Mapping[str, Any]) -> None:
        whole = Chat(history.under(self._system_prompt))
        prompt = self._model.recent_turns(whole)
        if prompt != whole and not self._has_forgotten:
            _say("The conversation is past the model's limit, so it forgets the oldest turns.")
        self._has_forgotten = prompt != whole
        pieces = []
        try:
            with warnings.catch_warnings(action="ignore", category=InputWarning):
                stream = self._model.stream(prompt, **options)
                for piece in stream:
                    pieces.append(piece)
                    print(_for_terminal(piece), end="", flush=True)
        except _Cancelled:
            if not pieces:
                raise
        print(flush=True)
        if stream.input_truncated:
            _say("Your message is past the model's limit, so it read only a part.")
        if stream.finish_reason == "length":
            _say("The reply reached the limit of length, and was cut.")
        reply, self._logged = "".join(pieces), []
        self._written[len(history) // 2 :] = [(prompt, reply)]
        self._history = history.followed_by([{"role": "assistant", "content": reply}])

    def _edit(self, text: str) -> None:
        prompt, reply = self._require_reply()
        if not text:
            raise InputError("give the better reply after /edit")
        (edited,) = read_messages([{"role": "assistant", "content": text}], "the edit")
        if self._log is not None and text != reply:
            self._record(Choice(as_given(prompt), text, reply))
        self._history[-1] = edited

    def _rate(self, text: str) -> None:
        prompt, reply = self._require_reply()
        if self._log is None:
            raise InputError("a score needs a file: start again with --out RATINGS.jsonl")
        (low, high), score = self._scale, as_score(text, "/rate")
        if not low <= score <= high:
            raise InputError(f"give a score from {low:g} to {high:g}")
        self._record(Scored(as_given(prompt), reply, score))

    def _record(self, rating: Rating) -> None:
        """Store a score or an edit, in place of an earlier one for the same reply."""
        assert self._log is not None
        kept = [x for x in self._logged if type(x) is not type(rating)]
        if len(kept) < len(self._logged):
            while self._logged:
                self._log.undo()
                self._logged.pop()
        for each in [*kept, rating][len(self._logged) :]:
            self._log.append(each)
            self._logged.append(each)
        _say("Saved.")

    def _undo(self) -> None:
        if not self._history:
            raise InputError("there is nothing to undo")
        self._history, self._logged = self._history.part(0, -2), []
        self._written.pop()

    def _begin_again(self) -> None:
        self._history, self._written = Messages(), []

    def _require_reply(self) -> tuple[str, str]:
        if not self._written:
            raise InputError("that needs a reply: send a message first")
        return self._written[-1]


def _read_entry(read_line: Callable[[str], str | None]) -> str | None:
    """Return the next message or command, or None at the end of the input."""
    parts: list[str] = []
    while (line := read_line("... " if parts else ">>> ")) is not None:
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            break
    return "\n".join(parts) if parts else None


def _typed_line(cue: str) -> str | None:
    try:
        return input(cue)
    except EOFError:
        return None


def _next_line(lines: TextIO) -> str | None:
    try:
        line = lines.readline()
    except UnicodeDecodeError as error:
        raise InputError(f"the input is not UTF-8: {error}") from error
    return line.removeprefix("\ufeff").rstrip("\r\n") if line else None


def _cancel(*_: Any) -> NoReturn:
    raise _Cancelled


def _for_terminal(text: str) -> str:
    """Spell out a reply's control characters, but for its line breaks and tabs."""
    return re.sub(r"[^\n\t]+", lambda found: harmless(found[0]), text)


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
