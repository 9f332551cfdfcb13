"""A model's record of the runs that made it. It holds no text of the data, and no directory."""

import dataclasses
from typing import Any, Self

import tfseqgen


@dataclasses.dataclass(frozen=True)
class Data:
    """A file or some texts that a run has read.

    Attributes:
        role: the setting that named the file. The texts that `fit` was given are "training" and
            "validation".
        name: a file's name, without its folder.
        sha256: of the file's bytes, or of the texts. A pipe has none.
        examples: the number of pairs or texts.
    """

    role: str
    name: str | None = None
    sha256: str | None = None
    examples: int | None = None


@dataclasses.dataclass(frozen=True)
class Parent:
    """The model that a run began with.

    Attributes:
        name: its name on the hub, or its file's or folder's. A model in memory has none.
        hashed: what `sha256` is the hash of: "file" for a `.keras` file, or else "weights".
    """

    name: str | None
    sha256: str
    hashed: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunRecord:
    """One command, or one call to `fit`.

    Attributes:
        version: of tfseqgen.
        settings: those in force, defaults included.
        stages: the settings of each `fit`, for a command that has several.
        scores: numbers by name, or groups of them by name.
    """

    command: str
    version: str | None = tfseqgen.__version__
    seed: int | None = None
    parent: Parent | None = None
    data: tuple[Data, ...] = ()
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    stages: tuple[dict[str, Any], ...] = ()
    scores: dict[str, Any] = dataclasses.field(default_factory=dict)
    verdict: str | None = None
    interrupted: bool = False

    def to_dict(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        return {**fields, "data": list(fields["data"]), "stages": list(fields["stages"])}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "parent": fields["parent"] and Parent(**fields["parent"]),
            "data": tuple(Data(**data) for data in fields["data"]),
            "stages": tuple(fields["stages"]),
        }
        return cls(**fields | parts)


@dataclasses.dataclass(frozen=True)
class Record:
    """The runs that made a model, oldest first, with those of its parents.

    Attributes:
        has_unrecorded_runs: whether training that nothing is known of came before them.
        loaded_from: the file that the model was loaded from, until a run takes that as its parent.
            It is not stored.
    """

    runs: tuple[RunRecord, ...] = ()
    has_unrecorded_runs: bool = False
    loaded_from: Parent | None = dataclasses.field(default=None, compare=False)

    def with_run(self, run: RunRecord) -> Self:
        """Return the record of the model after one more run."""
        return dataclasses.replace(self, runs=(*self.runs, run), loaded_from=None)

    def to_dict(self) -> dict[str, Any]:
        runs = [run.to_dict() for run in self.runs]
        return {"runs": runs, "has_unrecorded_runs": self.has_unrecorded_runs}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(tuple(map(RunRecord.from_dict, fields["runs"])), fields["has_unrecorded_runs"])
