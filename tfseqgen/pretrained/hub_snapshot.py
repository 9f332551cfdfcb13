"""One revision of a model on the Hugging Face hub, in the hub's usual cache."""

import contextlib
import functools
from http import HTTPStatus
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors

from tfseqgen.errors import InputError
from tfseqgen.pretrained.names import HUB_PREFIX

_CONFIG = "config.json"
# Another form of the weights may be in the cache, and would serve as well.
_WEIGHTS = (".safetensors", ".bin", ".index.json")


class HubSnapshot:
    """Fetches files into `folder`, or does with the cache if the hub is out of reach.

    Attributes:
        unchecked: the files that were wanted offline and are not in the cache, but may exist.
    """

    def __init__(self, repository: str, revision: str | None) -> None:
        self._repository, self._revision = repository, revision
        self.unchecked: list[str] = []
        try:
            self.folder = self._fetch_config().parent
        except Exception as error:  # Each of the client's transports has errors of its own.
            raise InputError(_explain(error)) from error
        self._commit = self.folder.name  # So that all files come from one revision.
        # The client remembers a missing file only if the answer names the commit, and a mirror's
        # may not. A mirror may also lack what the hub has, so this record serves only offline.
        self._not_found = self.folder.parents[1] / ".tfseqgen_not_found" / self._commit

    @functools.cached_property
    def offline_cause(self) -> str | None:
        """Why nothing can be fetched, if so. It asks once: the client would retry for each file."""
        if constants.HF_HUB_OFFLINE:
            return "HF_HUB_OFFLINE is set"
        url = huggingface_hub.hf_hub_url(self._repository, _CONFIG, revision=self._revision)
        try:
            huggingface_hub.get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except errors.HfHubHTTPError as error:
            status = error.response.status_code
            if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
                return f"the hub is not serving (status {status})"
        except Exception:  # As above.
            return "the hub cannot be reached"
        return None

    def fetch(self, file: str) -> None:
        """Fetch a file that `folder` lacks, if the model has it."""
        known = huggingface_hub.try_to_load_from_cache(
            self._repository, file, revision=self._commit
        )
        if known is not None:  # The cache remembers that there is no such file.
            return
        if self.offline_cause:
            self._do_without(file)
            return
        try:
            huggingface_hub.hf_hub_download(self._repository, file, revision=self._commit)
        except Exception as error:  # As above.
            if _status(error) != HTTPStatus.NOT_FOUND:
                raise InputError(f"cannot fetch {file}: {_explain(error)}") from error
            with contextlib.suppress(OSError):  # The cache may be read-only.
                (self._not_found / file).parent.mkdir(parents=True, exist_ok=True)
                (self._not_found / file).touch()

    def _fetch_config(self) -> Path:
        repository, revision = self._repository, self._revision
        cached = huggingface_hub.try_to_load_from_cache(repository, _CONFIG, revision=revision)
        if isinstance(cached, str) and (Path(cached).parent.name == revision or self.offline_cause):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, _CONFIG, revision=revision))

    def _do_without(self, file: str) -> None:
        """Refuse a file that is known to exist, and note one that is not known to be missing."""
        is_listed = None if self._listing is None else file in self._listing
        if is_listed is False or (self._not_found / file).is_file():
            return
        if is_listed and not file.endswith(_WEIGHTS):
            raise InputError(f"its {file} is not in the cache, and {self.offline_cause}")
        if file not in self.unchecked:
            self.unchecked.append(file)

    @functools.cached_property
    def _listing(self) -> set[str] | None:
        """The names of all the model's files, which newer clients keep after `hf download`."""
        if not hasattr(huggingface_hub, "get_cached_repo_tree"):
            return None
        try:
            files = huggingface_hub.get_cached_repo_tree(self._repository, revision=self._commit)
        except errors.CachedRepoTreeNotFoundError:
            return None
        return {file.path for file in files}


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
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, OSError) and error.errno is not None:  # A full disk, say.
        return cause
    return f"the transfer failed ({cause or type(error).__name__}): check the network and try again"
