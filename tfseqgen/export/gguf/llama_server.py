"""A `llama-server` of our own on this machine, for as long as it takes to ask it something."""

import contextlib
import dataclasses
import http.client
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any

_HOST = "127.0.0.1"
_SECONDS_TO_ANSWER = 600


class ServerError(Exception):
    """The server did not start, or refused a request."""


def is_installed() -> bool:
    return shutil.which("llama-server") is not None


@dataclasses.dataclass(frozen=True)
class Server:
    """A running server. Others on this machine can reach its port, so it has a key."""

    port: int
    key: str = dataclasses.field(default_factory=secrets.token_hex, repr=False)

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.port}"

    def __call__(self, path: str, **body: Any) -> Any:
        """Post the keywords to a path as JSON, or with none get it."""
        connection = http.client.HTTPConnection(_HOST, self.port, timeout=_SECONDS_TO_ANSWER)
        with contextlib.closing(connection):
            headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
            method, data = ("POST", json.dumps(body)) if body else ("GET", None)
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            answer = json.load(response)
        if response.status != HTTPStatus.OK:
            raise ServerError(answer["error"]["message"])
        return answer


@contextlib.contextmanager
def llama_server(file: Path, *flags: str) -> Iterator[Server]:
    """Serve a GGUF file, until the block ends."""
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    ask = Server(port)
    command = ["llama-server", "--model", str(file), "--host", _HOST, "--port", str(port), *flags]
    usual = {name: x for name, x in os.environ.items() if not name.startswith("LLAMA_ARG_")}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        server = subprocess.Popen(command, env=usual | {"LLAMA_API_KEY": ask.key}, **streams)
        try:
            deadline = time.monotonic() + _SECONDS_TO_ANSWER
            while not _is_ready(ask):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    errors = [line.strip() for line in log if "error" in line.lower()]
                    raise ServerError(errors[0] if errors else "it did not start")
                time.sleep(0.05)
            yield ask
        finally:
            server.kill()
            server.wait()


def _is_ready(ask: Callable[..., Any]) -> bool:
    try:
        return bool(ask("/health"))
    except (OSError, ServerError):
        return False
