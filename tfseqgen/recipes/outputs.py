"""What a recipe writes and prints, and the checks on its files. None of it needs TensorFlow."""

import dataclasses
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike, is_path

_STANDARD_OUTPUT = 1


@dataclasses.dataclass(frozen=True)
class Summary:
    """A recipe's result that is only to be shown: as `text`, or as JSON with these `fields`."""

    text: str
    fields: dict[str, Any]

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return self.fields


def note(message: str) -> None:
    """Print a line of progress, apart from the results."""
    print(message, file=sys.stderr)


def paths_in(value: Any) -> list[PathLike]:
    """Return a path, a list of paths or None as a list."""
    if value is None:
        return []
    return [value] if is_path(value) else list(value)


def check_outside(output: PathLike, others: Mapping[str, Any]) -> None:
    """Refuse an output that is, or holds, one of the other paths."""
    for name, paths in sorted(others.items()):
        for path in paths_in(paths):
            if Path(path).resolve().is_relative_to(Path(output).resolve()):
                role = name.replace("_", "-")
                raise InputError(f"{output}: writing there would replace {path} ({role})")


def holds_files(folder: PathLike) -> bool:
    """Return whether an export to this folder would replace something."""
    return Path(folder).is_dir() and any(Path(folder).iterdir())


def write_report_or_show(result: Any, path: PathLike) -> None:
    """Write a result's HTML report. If that fails, print the result first, or it would be lost."""
    from tfseqgen.results.report import write_report

    try:
        write_report(result, path)
    except InputError:
        note(str(result))
        raise


def is_standard_output(path: PathLike) -> bool:
    """Return whether the shell has redirected this process's output to a file."""
    return Path(path).is_file() and os.path.samestat(Path(path).stat(), os.fstat(_STANDARD_OUTPUT))
