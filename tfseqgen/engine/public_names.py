"""Names of files, models and rewards, without what they tell of the user's machine."""

import re
from collections.abc import Iterable

_KIND = re.compile(r"[A-Za-z-]{2,}:(?!//)")  # As in `similarity:MODEL`. One letter is a drive.
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*://)(?P<rest>.*)", re.DOTALL)
_PUBLIC_SCHEMES = ("hf://", "builtin://")
_ABSOLUTE_FOLDER = re.compile(r"(?<![\w./\\])(?:~\w*|[A-Za-z]:)?[/\\](?:[^\s/\\]+[/\\])+")
_URL_IN_TEXT = re.compile(r"[A-Za-z][\w+.-]*://\S+")


def public_name(name: str) -> str:
    """Return a name without its directory, or a URL without its credentials, path and query.

    >>> public_name("/home/ada/rewards.py:polite=0.5"), public_name("fluency:../models/gpt2/")
    ('rewards.py:polite=0.5', 'fluency:gpt2')
    >>> public_name("https://ada:secret@example.org/v1?key=secret"), public_name("hf://owner/t5")
    ('https://example.org', 'hf://owner/t5')
    """
    if kind := _KIND.match(name):
        return kind[0] + public_name(name[kind.end() :])
    url = _URL.fullmatch(name)
    if url and url["scheme"] in _PUBLIC_SCHEMES:
        return name
    if url and url["scheme"] != "file://":
        return url["scheme"] + re.split(r"[/?#]", url["rest"].rpartition("@")[2])[0]
    without_last_slash = re.sub(r"[/\\]+(?=[:=]|$)", "", name)
    return re.split(r"[/\\]", without_last_slash)[-1]


def public_text(text: str, names: Iterable[str] = ()) -> str:
    """Return a sentence with each of these names, and any other path or URL, as `public_name`."""
    for name in sorted(names, key=len, reverse=True):
        if public := public_name(name):
            text = text.replace(name, public)
    text = _URL_IN_TEXT.sub(lambda url: public_name(url[0]), text)
    return re.sub(rf"({_URL_IN_TEXT.pattern})|{_ABSOLUTE_FOLDER.pattern}", r"\1", text)
