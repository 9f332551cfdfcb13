"""A study's two files, and the checks that a later run goes on with the same study."""

import contextlib
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.prompts import as_given
from tfseqgen.engine.checkpoints.fingerprints import checksum, digest_of_json
from tfseqgen.errors import InputError
from tfseqgen.migrations.studies import upgraded_study
from tfseqgen.ratings.log import RatingLog, Record, RecordFile, study_path
from tfseqgen.ratings.questions import Question, QuestionMaker
from tfseqgen.storage import check_version

STUDY_FORMAT_VERSION = 2
_DIFFERENCES = {
    "weights": "other weights",
    "system_prompt": "another system prompt",
    "chat": "its chat template switched the other way",
}


class StudyFiles:
    """The ratings file, in which every line must be a rating, and the `.study` file beside it.

    That one has a header, and then the questions, who was shown each, the ties and the skips.

    Attributes:
        id: marks the study's answers, since a ratings file may hold others.
        token: the secret in the study's link.
        questions: those that are stored, by their numbers.
    """

    def __init__(
        self, maker: QuestionMaker, names: Sequence[str], path: Path, scale: Sequence[int] | None
    ) -> None:
        own = study_path(path)
        has_begun = own.is_file() and own.stat().st_size > 0
        if has_begun and not path.exists():
            raise InputError(
                f"{path}: is missing, and {own.name} holds the rest of its study; "
                "put it back, or delete both to start anew"
            )
        self.ratings = RatingLog(path, scale)
        if not has_begun and any("study" in x and "rater" in x for x in self.ratings.file.records):
            raise InputError(
                f"{own}: is missing, so the answers in {path.name} would be asked for again; "
                "put it back, or give another file"
            )
        self.own = RecordFile(own)
        self._header = _new_header(maker, names, scale)
        self.questions: list[Question] = []
        if self.own.records:
            with self.refusing_damage():
                self._resume(maker)
        self.id: str = self._header["id"]
        self.token: str = self._header["token"]

    @property
    def last_port(self) -> int | None:
        return next((x["port"] for x in reversed(self.own.records) if "port" in x), None)

    def add_questions(self, questions: Sequence[Question]) -> None:
        records = [{"asked": {**x._asdict(), **_prompt_fields(x.prompt)}} for x in questions]
        if not self.own.records:  # Not before, so that a start that fails binds nobody.
            self._keep_private()
            records.insert(0, self._header)
        self.own.append(*records)
        self.questions += questions

    @contextlib.contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """Refuse the files if the block cannot make sense of their records."""
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"{self.own.path}: is damaged, or does not go with {self.ratings.file.path.name} "
                f"({error!r:.60})"
            ) from error

    def _resume(self, maker: QuestionMaker) -> None:
        path, header = self.ratings.file.path, self.own.records[0]
        if not isinstance(header, dict) or not header.keys() >= {"format_version", "id", "models"}:
            raise InputError(f"{self.own.path}: is not the file of a study")
        check_version(f"{self.own.path}: the study", header["format_version"], STUDY_FORMAT_VERSION)
        study, ratings = upgraded_study(self.own.records, self.ratings.file.records, self._header)
        _check_same(study[0], self._header, path)
        for number, asked in enumerate(record["asked"] for record in study if "asked" in record):
            given = maker.prompts[number : number + 1]
            stored = {name: asked[name] for name in ("prompt", "tools") if name in asked}
            if [stored] != [*map(_prompt_fields, given)]:
                raise InputError(f"{path}: was begun on other prompts; give those, or another file")
            self.questions.append(Question(number, given[0], asked["replies"], asked["models"]))
        if study is not self.own.records:
            self.ratings.file.rewrite(ratings)
            self._keep_private()
            self.own.rewrite(study)
        self._header = study[0]

    def _keep_private(self) -> None:
        with contextlib.suppress(OSError):  # Some file systems have no modes.
            self.own.path.chmod(0o600)  # It holds the token.


def _new_header(maker: QuestionMaker, names: Sequence[str], scale: Sequence[int] | None) -> Record:
    return {
        "format_version": STUDY_FORMAT_VERSION,
        "id": f"{time.time_ns():x}",
        "token": secrets.token_urlsafe(16),
        "models": list(names),
        "versions": [*map(_version_of, maker.models)],
        "scale": scale and list(scale),
        "temperature": maker.temperature and float(maker.temperature),
    }


def _version_of(model: Any) -> Record:
    """Return what can differ between models of one name. Any object with `generate` is a model."""
    return {
        "weights": digest_of_json(sorted(map(checksum, getattr(model, "weights", [])))),
        "system_prompt": getattr(model, "system_prompt", None),
        "chat": bool(getattr(getattr(model, "preprocessor", None), "chat", False)),
    }


def _check_same(stored: Record, given: Record, path: Path) -> None:
    """Refuse whatever would mix the answers to different questions into one result."""
    advice = "give the same, or another file"
    for name in ("models", "scale"):
        if stored[name] != given[name]:
            raise InputError(
                f"{path}: was begun with the {name} {stored[name] or 'of pairs'}; {advice}"
            )
    for name, old, new in zip(given["models"], stored["versions"], given["versions"], strict=True):
        for part, difference in _DIFFERENCES.items():
            if old[part] != new[part]:
                raise InputError(f"{path}: was begun when {name} had {difference}; {advice}")
    if len(given["models"]) == 2 and stored["temperature"] != given["temperature"]:
        temperature = stored["temperature"] or "of each model's default"
        raise InputError(f"{path}: was begun with the temperature {temperature}; {advice}")


def _prompt_fields(prompt: str) -> Record:
    given = as_given(prompt)
    tools = getattr(given, "tools", None)
    return {"prompt": given, "tools": tools} if tools else {"prompt": given}
