"""The files of a checkpoint, in a folder or on the Hugging Face hub."""

import contextlib
import json
import os
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.pretrained.hub_snapshot import HubSnapshot
from tfseqgen.pretrained.names import HUB_PREFIX
from tfseqgen.storage import PathLike, is_path

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class CheckpointFiles:
    """A checkpoint's files. One on the hub goes to its usual cache when it is first asked for."""

    def __init__(self, name: PathLike) -> None:
        if not is_path(name):
            raise InputError(f"expected hf://OWNER/NAME or a folder, not {name!r:.60}")
        self.name = os.fspath(name)
        self._hub: HubSnapshot | None = None
        if self.name.startswith(HUB_PREFIX):
            repository, _, revision = self.name.removeprefix(HUB_PREFIX).partition("@")
            with self.named_in_errors():
                self._hub = HubSnapshot(repository, revision or None)
            self._folder = self._hub.folder
        elif Path(name).is_dir():
            self._folder = Path(name)
        else:
            raise InputError(
                f"{name}: no such folder; a model on the hub is {HUB_PREFIX}OWNER/NAME"
            )

    def find(self, file: str) -> Path | None:
        if PurePosixPath(file).is_absolute() or ".." in PurePosixPath(file).parts:
            raise InputError(f"{file} is outside the checkpoint")
        path = self._folder / file
        if self._hub and not path.is_file():
            self._hub.fetch(file)
        if not path.is_file():
            return None
        if _is_lfs_pointer(path):
            advice = "run `git lfs install` and `git lfs pull` in the clone that it came from"
            raise InputError(f"{file} is a Git LFS pointer, not the file itself: {advice}")
        return path

    def require(self, file: str) -> Path:
        path = self.find(file)
        if path is None:
            raise InputError(f"it has no {file}")
        return path

    def read_json(self, file: str) -> Any:
        """Return a file's JSON, or None if there is no such file."""
        path = self.find(file)
        return None if path is None else parse_json(path.read_bytes(), file)

    @contextlib.contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Name the checkpoint in any refusal, and tell of the files that could not be sought."""
        try:
            yield
        except InputError as error:
            gaps = self._gaps_in_cache()
            raise InputError(f"{self.name}: {error}" + (f"; {gaps}" if gaps else "")) from error
        if gaps := self._gaps_in_cache():
            warnings.warn(
                f"{self.name}: {gaps}. It is loaded without them, and may behave differently if "
                "it has any: load it once with the hub in reach",
                InputWarning,
                stacklevel=3,
            )

    def _gaps_in_cache(self) -> str | None:
        if self._hub is None or not self._hub.unchecked:
            return None
        files = ", ".join(self._hub.unchecked)
        return f"{self._hub.offline_cause}, and these files were never fetched: {files}"


def parse_json(data: bytes | str, file: str) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise InputError(f"{file} is not JSON: {error}") from error


def _is_lfs_pointer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_LFS_POINTER)) == _LFS_POINTER
