"""Files of public data sets: from a folder that the user names, or downloaded once."""

import functools
import hashlib
import http.client
import importlib.resources
import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.errors import InputError

_GITHUB = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30


@functools.cache
def sources() -> dict[str, dict[str, Any]]:
    """Return each file's `path` on GitHub at a fixed commit, its `sha256` and its `bytes`."""
    return json.loads((importlib.resources.files(__package__) / "sources.json").read_bytes())


def locate(name: str, folder: storage.PathLike | None) -> Path:
    """Return the path of a file such as "multi30k/train.en", downloading it if need be.

    A file in the user's own `folder` is taken as it is, with no checksum.
    """
    folder = folder or os.environ.get("TFSEQGEN_DATA")
    if not folder:
        return _cached(name)
    published = Path(*Path(sources()[name]["path"]).parts[3:])  # As in a clone.
    places = [Path(name), Path(*Path(name).parts[1:]), published, Path(published.name)]
    for place in places:
        if Path(folder, place).is_file():
            return Path(folder, place)
    raise InputError(f"{folder}: holds none of {', '.join(dict.fromkeys(map(str, places)))}")


def _cached(name: str) -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path, source = Path(caches, "tfseqgen", name), sources()[name]
    if path.is_file() and _matches(path.read_bytes(), source):
        return path
    storage.check_writable(path)
    url = f"{(os.environ.get('TFSEQGEN_MIRROR') or _GITHUB).rstrip('/')}/{source['path']}"
    print(f"Fetching {url}", file=sys.stderr)
    advice = f"Fetch it elsewhere, save it as {name} in a folder, and give that as folder="
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            data = response.read(source["bytes"] + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"{url}: cannot fetch: {error}. {advice}") from error
    if not _matches(data, source):
        raise InputError(f"{url}: has another checksum than the published file. {advice}")
    with storage.atomic_path(path) as draft:
        draft.write_bytes(data)
    return path


def _matches(data: bytes, source: dict[str, Any]) -> bool:
    return hashlib.sha256(data).hexdigest() == source["sha256"]
