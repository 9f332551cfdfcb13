"""Checks on the files that a command is to write. They need no TensorFlow."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.recipes.values import is_path
from tfseqgen.storage import PathLike

_STANDARD_OUTPUT = 1


def paths_in(value: Any) -> list[PathLike]:
    """An input is a path, a list of paths, or None."""
    if value is None:
        return []
    return [value] if is_path(value) else list(value)


def check_outputs(
    settings: Mapping[str, Any], inputs: Mapping[str, Any], **checks: Callable[[PathLike], None]
) -> None:
    """Run each given output's check, and refuse one that would replace an input or another."""
    outputs = {name: settings[name] for name in checks if settings.get(name) is not None}
    for name, path in outputs.items():
        checks[name](path)
        if _is_standard_output(path):
            raise InputError(f"{path}: the command's own output is redirected to the same file")
        others = {other: place for other, place in outputs.items() if other != name}
        check_outside(path, {**inputs, **others})


def check_outside(output: PathLike, others: Mapping[str, Any]) -> None:
    """Refuse an output that is, or holds, one of the other paths."""
    for name, paths in sorted(others.items()):
        for each in paths_in(paths):
            if Path(each).resolve().is_relative_to(Path(output).resolve()):
                role = name.replace("_", "-")
                raise InputError(f"{output}: writing there would replace {each} ({role})")


def _is_standard_output(path: PathLike) -> bool:
    return Path(path).is_file() and os.path.samestat(Path(path).stat(), os.fstat(_STANDARD_OUTPUT))
