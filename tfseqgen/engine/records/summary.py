"""What `show` prints and a model card says: what a model is, and the runs that made it."""

import dataclasses
import json
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any, Self

from tfseqgen import storage
from tfseqgen.data.display import harmless
from tfseqgen.engine.model_settings import model_settings
from tfseqgen.engine.paths import keras_file
from tfseqgen.engine.records.record import Data, Record, RunRecord
from tfseqgen.errors import InputError
from tfseqgen.migrations.records import stored_record

Rows = list[tuple[str, str]]

_UNKNOWN = "not recorded"
_LINE_WIDTH = 84
_SHOWN_DIGITS = 16  # Of a hash. The JSON has them all.


@dataclasses.dataclass(frozen=True)
class ModelSummary:
    """What `show` returns. `print` gives the command's output, and `to_dict` its JSON.

    Attributes:
        kind: the model's class.
        weights: their number, if the file says.
        saved_by: the version of tfseqgen that wrote the file.
        settings: the model's sizes and switches.
        record: its `runs`, oldest first, and whether it `has_unrecorded_runs` before those.
        sha256: of the file. A model that is trained from it names this hash as its parent's.
    """

    kind: str
    weights: int | None
    saved_by: str
    settings: dict[str, Any]
    record: Record
    sha256: str | None = None

    @classmethod
    def of_config(cls, serialized: Mapping[str, Any], sha256: str | None = None) -> Self:
        """Summarize a model as Keras serializes it. A trainer stands for the model in it."""
        if "objectives" in serialized["config"]:
            serialized = serialized["config"]["model"]
        stored = stored_record(serialized["config"])
        settings, record = model_settings(serialized), Record.from_dict(stored)
        kind = serialized["class_name"]
        return cls(kind, stored["weights"], stored["saved_by"], settings, record, sha256)

    @classmethod
    def of_file(cls, name: storage.PathLike) -> Self:
        """Summarize a `.keras` file, without building its model or running any of its code."""
        path = keras_file(name)
        try:
            with zipfile.ZipFile(path) as archive:
                serialized = json.loads(archive.read("config.json"))
            if "format_version" not in serialized["config"]:
                kind = harmless(serialized["class_name"])
                raise InputError(f"{name}: holds a {kind}, not a tfseqgen model")
            summary = cls.of_config(serialized, storage.file_sha256(path))
            summary.sections()
        except InputError:
            raise
        except Exception as error:  # The file may hold anything in any place.
            raise InputError(
                f"{name}: cannot read the model's record: the file is damaged, or is from a "
                "later tfseqgen"
            ) from error
        return summary

    def to_dict(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "record"}
        return fields | self.record.to_dict()

    def sections(self) -> dict[str, str]:
        """Return the model and each run as aligned lines, by title, with no control character."""
        runs = enumerate(self.record.runs, 1)
        rows = {"Model": self._rows(), **{f"Run {number}": _run_rows(run) for number, run in runs}}
        return {title: _aligned(section) for title, section in rows.items()}

    def __str__(self) -> str:
        return "\n\n".join(f"{title}\n{lines}" for title, lines in self.sections().items())

    def _rows(self) -> Rows:
        rows = [("kind", self.kind)]
        rows.append(("weights", _UNKNOWN if self.weights is None else f"{self.weights:,}"))
        rows += _wrapped("settings", self.settings)
        rows.append(("saved by", _version(self.saved_by)))
        if self.sha256:
            rows.append(("sha256", self.sha256[:_SHOWN_DIGITS]))
        if self.record.has_unrecorded_runs:
            which = "earlier runs" if self.record.runs else "runs"
            rows.append(
                (which, f"{_UNKNOWN}: their settings, data, parents and scores are unknown")
            )
        elif not self.record.runs:
            rows.append(("runs", "none"))
        return rows


def _run_rows(run: RunRecord) -> Rows:
    rows = [("command", f"{run.command}, interrupted" if run.interrupted else run.command)]
    if run.verdict:
        rows.append(("verdict", run.verdict))
    rows.append(("version", _version(run.version)))
    rows.append(("seed", _UNKNOWN if run.seed is None else str(run.seed)))
    if parent := run.parent:
        digest = f"sha256 of its {parent.hashed} {parent.sha256[:_SHOWN_DIGITS]}"
        rows.append(("parent", f"{parent.name or 'a model in memory'}, {digest}"))
    rows += _labelled("data", list(map(_data_line, run.data)))
    rows += _wrapped("settings", run.settings) or [("settings", _UNKNOWN)]
    for number, stage in enumerate(run.stages, 1):
        rows += _wrapped(f"stage {number}", stage)
    return rows + _labelled("scores", list(_score_lines(run.scores)))


def _version(version: str | None) -> str:
    return _UNKNOWN if version is None else f"tfseqgen {version}"


def _data_line(data: Data) -> str:
    count = None if data.examples is None else f"{data.examples:,} examples"
    digest = data.sha256 and f"sha256 {data.sha256[:_SHOWN_DIGITS]}"
    return f"{data.role}: {', '.join(filter(None, [data.name, count, digest]))}"


def _score_lines(scores: Mapping[str, Any], group: str = "") -> Iterator[str]:
    numbers = {name: x for name, x in scores.items() if not isinstance(x, Mapping)}
    for line in _packed([f"{name} {_spelled(x, digits=4)}" for name, x in numbers.items()]):
        yield f"{group}: {line}" if group else line
    for name, inner in scores.items():
        if name not in numbers:
            yield from _score_lines(inner, f"{group}, {name}" if group else name)


def _wrapped(label: str, settings: Mapping[str, Any]) -> Rows:
    return _labelled(label, _packed([f"{name}={_spelled(x)}" for name, x in settings.items()]))


def _packed(items: list[str]) -> list[str]:
    """Join items into lines, without parting any."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < _LINE_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return lines


def _spelled(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _labelled(label: str, lines: list[str]) -> Rows:
    return [("" if index else label, line) for index, line in enumerate(lines)]


def _aligned(rows: Rows) -> str:
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:{width}}  {harmless(text)}" for label, text in rows)
