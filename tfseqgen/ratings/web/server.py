"""The page's server."""

import contextlib
import functools
import secrets
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.display import harmless
from tfseqgen.data.texts import Texts
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError
from tfseqgen.ratings.log import sole_writer
from tfseqgen.ratings.options import HOST, PORT, SCALE
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.terminal import say
from tfseqgen.ratings.web.study import Study, WritingFailed, as_rater
from tfseqgen.ratings.web.summary import Summary
from tfseqgen.storage import PathLike

_MOST_SCORES = 11
_LARGEST_REQUEST = 2**22
_PATIENCE = 0.25  # In seconds. It spares the rater of a quick model the sign to wait.
_THREADS = 16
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

    A rater has one answer to a question, and a second replaces the first. A name that is taken
    brings the question "Was it you?", so one person can go on from another device. An edit may hold
    4 MB, and stays through a tie, a skip or an undo.

    Args:
        models: one, or two for a blind comparison, by their names.
        prompts: each is a text or a list of messages.
        temperature: by default 1 for one model, and each of two writes as it usually does.
        host: the address to listen on. The link's token is the only protection.
        port: 0 takes the one that the study last had, or else any that is free.
    """
    try:
        import flask  # noqa: F401
        from waitress import wasyncore
        from waitress.server import create_server
    except ImportError as error:
        raise InputError("the page needs two more packages: pip install flask waitress") from error
    if not isinstance(models, Mapping) or len(models) not in (1, 2):
        raise InputError("models must map names to one model or two")
    pairs = pairs or len(models) == 2
    maker = QuestionMaker(list(models.values()), prompts, pairs, temperature, seed)
    buttons = None if pairs else _whole_scale(scale)

    with contextlib.ExitStack() as stack:
        stack.enter_context(sole_writer(path))
        listener = stack.enter_context(_listen(host, port))  # Before any long work.
        study = Study(maker, list(models), Path(path), buttons)
        stack.callback(study.close)
        if port == 0 and (last_port := study.files.last_port):
            with contextlib.suppress(InputError):
                spare, listener = listener, stack.enter_context(_listen(host, last_port))
                spare.close()
        port = listener.getsockname()[1]
        if not study.files.questions:
            say("Writing the first replies...")
            study.begin()
            if (found := study.summary()).equal == len(maker.prompts):
                say(harmless(str(found).splitlines()[-1]))
        if port != study.files.last_port:
            study.files.own.append({"port": port})
        connections: dict[int, Any] = {}
        server = create_server(make_app(study), connections, sockets=[listener], threads=_THREADS)
        stack.callback(wasyncore.close_all, connections)  # Or open pages would wait on them.
        with contextlib.suppress(KeyboardInterrupt):
            link = _link(host, port, study.files.token)
            say(f"Give your raters this link. Ctrl-C ends, and prints the result.\n{link}")
            server.run()
    return study.summary()


def make_app(study: Study) -> Any:
    import flask
    from werkzeug.exceptions import RequestEntityTooLarge

    app = flask.Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    token = study.files.token.encode()
    report_once = functools.cache(say)

    @app.before_request
    def require_token() -> Any:
        given = flask.request.args.get("token", "").encode()
        if flask.request.endpoint != "static" and not secrets.compare_digest(given, token):
            message = "This link is incomplete, or is for another study. Ask for the right one."
            return message if flask.request.method == "GET" else {"error": message}, 403
        return None

    @app.after_request
    def add_headers(response: Any) -> Any:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> Any:
        return {"error": str(error)}, 400

    @app.errorhandler(RequestEntityTooLarge)
    def refuse_long_edit(_: Exception) -> Any:
        return {"error": f"An edit can hold {_LARGEST_REQUEST // 2**20} MB at most."}, 413

    @app.get("/")
    def page() -> Any:
        return app.send_static_file("index.html")

    @app.post("/<any(namesakes, state, edit, answer, undo):action>")
    def act(action: str) -> Any:
        body = flask.request.get_json()
        if not isinstance(body, dict):
            raise InputError("expected a JSON object")
        rater = as_rater(body.get("rater", ""), body.get("rater_id"))
        number = body.get("question")
        if action == "namesakes":
            return {"namesakes": study.namesakes(rater.name)}
        if action == "edit":
            study.edit(rater, number, body.get("edits"))
            return {}
        if action == "answer":
            study.answer(rater, number, body.get("verdict"), body.get("edits"))
        elif action == "undo":
            study.undo(rater, number)
        try:
            return study.state(rater, _PATIENCE)
        except WritingFailed as error:
            # The cause may name a model, so a rater is not told it.
            report_once(harmless(f"No replies could be written {error}: {error.__cause__}"))
            message = "The model failed to write the next reply. Your answers are saved."
            return {"error": f"{message} Tell whoever gave you the link."}, 500

    return app


def _link(host: str, port: int, token: str) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"[{name}]" if ":" in name else name
    return f"http://{address}:{port}/?token={token}"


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
