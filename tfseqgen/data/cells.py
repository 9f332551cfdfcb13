"""The values that a table or one of its columns holds."""

import math
from typing import Any

import numpy as np

from tfseqgen.data.json_values import SpelledFloat
from tfseqgen.errors import InputError

_LIBRARIES = ("datasets", "pandas", "polars", "pyarrow")
_NULL_TYPES = ("NoneType", "NAType", "NaTType")


def is_of_table_library(value: object) -> bool:
    """Whether a value is a frame or column of pandas, Polars, Arrow or `datasets`.

    It goes by the name of the type's module, so that none of them need be installed or imported.
    """
    return type(value).__module__.partition(".")[0] in _LIBRARIES


def is_frame(value: object) -> bool:
    return is_of_table_library(value) and any(
        hasattr(value, name) for name in ("column_names", "columns")
    )


def plain(cell: Any) -> Any:
    """Return a cell's value in Python's own types, with None for every kind of null."""
    if type(cell) is str:
        return cell
    if hasattr(cell, "as_py"):
        cell = cell.as_py()
    elif isinstance(cell, np.ndarray):
        cell = cell.tolist()
    is_nan = isinstance(cell, float | np.floating) and math.isnan(cell)
    return None if is_nan or type(cell).__name__ in _NULL_TYPES else cell


def cell_text(cell: Any, place: str) -> str:
    """Return a cell as text, which is blank for a null. `place` names it in an error."""
    cell = plain(cell)
    if cell is None:
        return ""
    if isinstance(cell, list | tuple | dict):
        raise InputError(f"{place}: expected a text, not {cell!r:.60}")
    if isinstance(cell, SpelledFloat):
        return cell.spelling
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # pandas makes floats of whole numbers in a column that has a null.
    try:
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        text.encode()
    except UnicodeError as error:
        raise InputError(f"{place}: is not valid UTF-8: {error}") from error
    return text
