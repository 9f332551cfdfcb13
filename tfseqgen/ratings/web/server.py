"""The page's server."""

import contextlib
import secrets
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.texts import Texts
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError
from tfseqgen.ratings.options import HOST, PORT, SCALE
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.web.study import Study
from tfseqgen.ratings.web.summary import Summary
from tfseqgen.storage import PathLike

_MOST_SCORES = 11
_LARGEST_REQUEST = 2**20
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def rate_on_web(
    models: Mapping[str, Any],
    prompts: Texts,
    path: PathLike,
    *,
    pairs: bool = False,
    scale: Sequence[float] = SCALE,
    temperature: float | None = None,
    seed: int = DEFAULT_SEED,
    host: str = HOST,
    port: int = PORT,
) -> Summary:
    """Serve a page on which several people rate replies, until Ctrl-C. It prints the link.

    Args:
        models: one, or two for a blind comparison, by their names.
        temperature: by default 1 for one model, and each of two writes as it usually does.
        host: the address to listen on. The link's token is the only protection.
        port: 0 takes any that is free.
    """
    try:
        import flask  # noqa: F401
        from waitress.server import create_server
    except ImportError as error:
        raise InputError("the page needs two more packages: pip install flask waitress") from error
    if not isinstance(models, Mapping) or len(models) not in (1, 2):
        raise InputError("models must map names to one model or two")
    pairs = pairs or len(models) == 2
    maker = QuestionMaker(list(models.values()), prompts, pairs, temperature, seed)
    buttons = None if pairs else _whole_scale(scale)

    with _listen(host, port) as listener:
        study = Study(maker, list(models), Path(path), buttons)
        token = secrets.token_urlsafe(16)
        server = create_server(make_app(study, token), sockets=[listener])
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        address = f"[{name}]" if ":" in name else name
        link = f"http://{address}:{listener.getsockname()[1]}/?token={token}"
        print(f"Give your raters this link. Ctrl-C ends.\n{link}", file=sys.stderr, flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.run()
    return study.summary()


def make_app(study: Study, token: str) -> Any:
    import flask

    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST

    @app.before_request
    def require_token() -> Any:
        given = flask.request.args.get("token", "").encode()
        if flask.request.endpoint != "static" and not secrets.compare_digest(given, token.encode()):
            message = "This link is incomplete or out of date. Ask for the new one."
            return message if flask.request.method == "GET" else {"error": message}, 403
        return None

    @app.after_request
    def add_headers(response: Any) -> Any:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> Any:
        return {"error": str(error)}, 400

    @app.get("/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @app.post("/<any(state, answer, undo):action>")
    def act(action: str) -> Any:
        body = flask.request.get_json()
        if not isinstance(body, dict):
            raise InputError("expected a JSON object")
        rater = body.get("rater", "")
        if action == "answer":
            study.answer(rater, body.get("question"), body.get("verdict"), body.get("edit"))
        elif action == "undo":
            study.undo(rater, body.get("yours"))
        return study.state(rater)

    return app


def _whole_scale(scale: Sequence[float]) -> list[int]:
    is_whole = len(scale) == 2 and all(float(x).is_integer() for x in scale)
    if not (is_whole and 0 < scale[1] - scale[0] < _MOST_SCORES):
        raise InputError(f"the page has 2 to {_MOST_SCORES} buttons, for whole scores; not {scale}")
    return [int(x) for x in scale]


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from error
