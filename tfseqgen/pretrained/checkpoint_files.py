"""The files of a checkpoint, in a folder or on the Hugging Face hub."""

import contextlib
import json
import os
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors

from tfseqgen.errors import InputError
from tfseqgen.pretrained.names import HUB_PREFIX
from tfseqgen.storage import PathLike, is_path


class CheckpointFiles:
    """A checkpoint's files. One on the hub goes to its usual cache when it is first asked for."""

    def __init__(self, name: PathLike) -> None:
        if not is_path(name):
            raise InputError(f"expected hf://OWNER/NAME or a folder, not {name!r:.60}")
        self.name = os.fspath(name)
        if self.name.startswith(HUB_PREFIX):
            self._repository, _, revision = self.name.removeprefix(HUB_PREFIX).partition("@")
            self._folder = self._download_config(revision or None).parent
        elif Path(name).is_dir():
            self._repository, self._folder = "", Path(name)
        else:
            raise InputError(
                f"{name}: no such folder; a model on the hub is {HUB_PREFIX}OWNER/NAME"
            )

    def find(self, file: str) -> Path | None:
        if PurePosixPath(file).is_absolute() or ".." in PurePosixPath(file).parts:
            raise InputError(f"{file} is outside the checkpoint")
        path = self._folder / file
        if self._repository and not path.is_file():
            self._download(file)
        return path if path.is_file() else None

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
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    def _download_config(self, revision: str | None) -> Path:
        try:
            return Path(
                huggingface_hub.hf_hub_download(self._repository, "config.json", revision=revision)
            )
        except (OSError, errors.HFValidationError, errors.EntryNotFoundError) as error:
            raise InputError(f"{self.name}: {_explain(error)}") from error

    def _download(self, file: str) -> None:
        commit = self._folder.name  # So that all files come from one revision.
        known = huggingface_hub.try_to_load_from_cache(self._repository, file, revision=commit)
        if known is not None:  # The cache remembers that there is no such file.
            return
        try:
            huggingface_hub.hf_hub_download(self._repository, file, revision=commit)
        except OSError as error:
            # Offline, the cache is all that there is. After any other failure the file may exist.
            if not (constants.HF_HUB_OFFLINE or _status(error) == HTTPStatus.NOT_FOUND):
                raise InputError(f"cannot fetch {file}: {_explain(error)}") from error


def parse_json(data: bytes | str, file: str) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise InputError(f"{file} is not JSON: {error}") from error


def _status(error: BaseException) -> int | None:
    """Return the HTTP status. The client reports a mirror's bare one as a miss of its cache."""
    for each in (error, error.__cause__):
        if isinstance(each, errors.HfHubHTTPError):
            return each.response.status_code
    return None


def _explain(error: BaseException) -> str:
    if isinstance(error, errors.GatedRepoError):
        return "this model is gated: accept its terms on the hub, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the model has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "the hub has no such model; check the name, or run `hf auth login` if it is private"
    if isinstance(error, errors.HFValidationError):
        return f"not a model's name, which is {HUB_PREFIX}OWNER/NAME, with @REVISION if you like"
    if isinstance(error, errors.LocalEntryNotFoundError):
        if constants.HF_HUB_OFFLINE:
            return "it is not in the cache, and HF_HUB_OFFLINE is set"
        if isinstance(error.__cause__, errors.HfHubHTTPError):
            return _explain(error.__cause__)
        return "it is not in the cache, and the hub cannot be reached: check the network"
    if isinstance(error, errors.EntryNotFoundError):
        return "it has no config.json, so it is not a Transformers checkpoint"
    if isinstance(error, errors.HfHubHTTPError):
        return (
            f"the hub does not offer it (status {_status(error)}): check the name and your access"
        )
    return str(error).strip().partition("\n")[0]
