"""A teacher behind a server that speaks OpenAI's chat protocol."""

import concurrent.futures
import functools
import itertools
import math
import os
import re
import sys
import urllib.parse
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfseqgen import storage
from tfseqgen.data.prompts import as_messages
from tfseqgen.engine.public_names import public_name
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.teaching.options import KEY_VARIABLE, MAX_LABEL_TOKENS, REQUESTS
from tfseqgen.teaching.teacher import Label, Teacher

_RETRIES = 6  # The client waits ever longer between them, or as long as `Retry-After` says.
_TIMEOUT_SECONDS = 300
_OPENAI_HOST = "api.openai.com"
_JUDGE_TOKENS = 8
_OF_ONE_REQUEST = (400, 413, 422)  # Statuses, as for an input that is too long.
_URL_HINT = "does the URL end in /v1?"


class _Refused(InputError):
    """The server will not take this request, though it may take others."""


class ServerTeacher(Teacher):
    """A model behind a chat server, such as llama.cpp's, Ollama, vLLM or a paid one.

    Args:
        url: where its endpoints begin, as in `http://localhost:8080/v1`.
        model: the server's name for the model. It is needed if the server has several.
        requests: how many may be under way at a time.
    """

    def __init__(
        self,
        url: str,
        model: str | None = None,
        *,
        system: str | None = None,
        max_length: int | None = None,
        requests: int | None = None,
    ) -> None:
        try:
            import openai
        except ImportError as error:
            raise InputError(
                "a server as the teacher needs a package: pip install openai"
            ) from error
        self._openai, self._server = openai, public_name(url)
        self._key = _key_for(url)
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            organization="",  # Or the client would send those of the user's OpenAI account.
            project="",
            max_retries=_RETRIES,
            timeout=_TIMEOUT_SECONDS,
        )
        self._system, self._max_length = system, max_length or MAX_LABEL_TOKENS
        self._requests = requests or REQUESTS
        self.batch_size = 16 * self._requests
        self._model = model or self._only_model()
        self._limit_name = "max_completion_tokens" if _is_openai(url) else "max_tokens"
        self._log_probs = {"logprobs": True, "top_logprobs": 5}
        self.name = f"{public_name(self._model)} at {self._server}"
        self.identity = storage.digest([repr([self._model, system, self._max_length]).encode()])

    def announce(self, count: int, *, at_first: bool = False) -> None:
        later = ", and every later output that it judges" if at_first else ""
        texts = f"{count:,} texts" if at_first else f"up to {count:,} texts"
        if count:
            print(f"Sending {texts} to {self.name}{later}.", file=sys.stderr, flush=True)

    def write(
        self, prompts: Sequence[str], samples: int, temperature: float
    ) -> Iterator[tuple[int, list[Label]]]:
        def labels_of(prompt: str) -> list[Label]:
            try:  # One request for each, since many servers ignore `n`.
                choices = [
                    self._ask(prompt, self._max_length, temperature=temperature)
                    for _ in range(samples)
                ]
            except _Refused as error:
                self.refusal = str(error).removeprefix(f"{self._server} ")
                return [Label("")]
            return [Label(_text_of(x), x.finish_reason not in ("stop", None)) for x in choices]

        return self._side_by_side(labels_of, prompts)

    def chances(self, prompts: Sequence[str], first: str, second: str) -> list[float]:
        def chance(prompt: str) -> float:
            choice = self._ask(prompt, _JUDGE_TOKENS, temperature=0, **self._log_probs)
            tokens = (
                choice.logprobs.content[0].top_logprobs
                if choice.logprobs and choice.logprobs.content
                else []
            )
            words = [(x.token, math.exp(x.logprob)) for x in tokens] or [(_text_of(choice), 1.0)]
            shares = [
                sum(p for text, p in words if _first_word(text) == x.lower())
                for x in (first, second)
            ]
            return shares[0] / sum(shares) if sum(shares) else math.nan

        by_number = dict(self._side_by_side(chance, prompts))
        return [by_number[number] for number in range(len(prompts))]

    def _side_by_side(
        self, work: Callable[[str], Any], prompts: Sequence[str]
    ) -> Iterator[tuple[int, Any]]:
        """Yield results as they come. After a failure, those under way are still yielded."""
        waiting, failure = enumerate(prompts), None
        running: dict[concurrent.futures.Future, int] = {}
        workers = concurrent.futures.ThreadPoolExecutor(self._requests)
        try:
            while True:
                room = 0 if failure else self._requests - len(running)
                running |= {workers.submit(work, x): n for n, x in itertools.islice(waiting, room)}
                if not running:
                    break
                done = next(concurrent.futures.as_completed(running))
                number = running.pop(done)
                if done.exception() is None:
                    yield number, done.result()
                failure = failure or done.exception()
        finally:
            workers.shutdown(wait=False, cancel_futures=True)
        if failure:
            raise failure

    def _ask(self, prompt: str, limit: int, **settings: Any) -> Any:
        messages = [dict(x) for x in as_messages(prompt).under(self._system)]
        request = {"model": self._model, "messages": messages, self._limit_name: limit, **settings}
        try:
            answer = self._call(functools.partial(self._client.chat.completions.create, **request))
        except _Refused as error:  # Servers differ in two of the protocol's fields.
            if "max_tokens" in request and "max_completion_tokens" in str(error):
                self._limit_name = "max_completion_tokens"
            elif "logprobs" in settings and "logprobs" in str(error):
                message = f"{self._server} gives no probabilities, so each verdict is 0 or 1"
                warnings.warn(message, InputWarning, stacklevel=2)
                settings = {name: x for name, x in settings.items() if "logprobs" not in name}
                self._log_probs = {}
            else:
                raise
            return self._ask(prompt, limit, **settings)
        choices = getattr(answer, "choices", None)
        if not choices or getattr(choices[0], "message", None) is None:
            said = getattr(answer, "error", None)
            cause = f" ({self._quoted(said)})" if said else f"; {_URL_HINT}"
            raise InputError(f"{self._server} answered with no message{cause}")
        return choices[0]

    def _quoted(self, body: Any) -> str:
        """Return the gist of a server's error, which may echo the key."""
        said = str(body.get("message", body) if isinstance(body, dict) else body)
        said = said.replace(self._key, "***") if self._key else said
        return " ".join(said.split())[:200]

    def _only_model(self) -> str:
        listed = self._call(lambda: getattr(self._client.models.list(), "data", None)) or []
        names = [model.id for model in listed]
        if len(names) != 1:
            some = f", such as {', '.join(names[:3])}" if names else ""
            raise InputError(
                f"{self._server} lists {len(names)} models{some}: name one, with --teacher-model"
            )
        return names[0]

    def _call(self, request: Callable[[], Any]) -> Any:
        """Make a request. A failure names the server, and never the key, which it may echo."""
        openai = self._openai
        try:
            return request()
        except openai.APITimeoutError:
            cause = f"did not answer within {_TIMEOUT_SECONDS} seconds, in {_RETRIES + 1} tries"
        except openai.APIConnectionError:
            cause = "cannot be reached: is the server running?"
        except openai.APIStatusError as error:
            cause = f"answered with status {error.status_code} ({self._quoted(error.body)})"
            if error.status_code in _OF_ONE_REQUEST:
                raise _Refused(f"{self._server} {cause}") from None
            if isinstance(error, openai.AuthenticationError):
                cause += f"; its key goes in {KEY_VARIABLE}"
            elif isinstance(error, openai.NotFoundError):
                cause += f"; {_URL_HINT}"
        except (openai.OpenAIError, ValueError, AttributeError):
            cause = f"answered with something other than the protocol's JSON; {_URL_HINT}"
        raise InputError(f"{self._server} {cause}") from None


def _key_for(url: str) -> str | None:
    """Return the key to send. OpenAI's own goes to OpenAI alone."""
    parts = urllib.parse.urlsplit(url)
    if parts.username or parts.password or parts.query:
        raise InputError(f"{public_name(url)}: give the key in {KEY_VARIABLE}, and not in the URL")
    own = os.environ.get("OPENAI_API_KEY") if _is_openai(url) else None
    key = (os.environ.get(KEY_VARIABLE) or own or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds a character that no key has, such as a curly quote")
    return key or None


def _text_of(choice: Any) -> str:
    """Return a choice's text, which may come in parts. One with half of a character is dropped."""
    text = choice.message.content or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text if isinstance(part, dict))
    return "" if re.search("[\ud800-\udfff]", str(text)) else str(text)


def _is_openai(url: str) -> bool:
    parts = urllib.parse.urlsplit(url)
    return (parts.scheme, parts.hostname) == ("https", _OPENAI_HOST)


def _first_word(text: str) -> str:
    found = re.search(r"\w+", text)
    return found[0].lower() if found else ""
