"""Lists and objects that a cell spells out as text, as a CSV file must."""

import ast
import json
import re
from typing import Any

from tfseqgen.data.json_values import check_nesting, nesting_error
from tfseqgen.errors import InputError

_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["']""")
# Or a quoted string, which is passed over.
_BETWEEN_OBJECTS = re.compile(r"""\}\s+(?=\{)|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_ROLE = re.compile(
    r"""["'](role|from)["']\s*:\s*["'](system|developer|user|human|prompter|assistant|gpt)["']""",
    re.IGNORECASE,
)


def spells_messages(cell: Any) -> bool:
    """Return whether a cell is a text that is meant as a list of messages."""
    return isinstance(cell, str) and bool(_MESSAGES.match(cell) and _ROLE.search(cell))


def parse_cell(text: str, place: str) -> Any:
    """Return the list or object in a cell: JSON, or Python's literals as pandas saves them."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise nesting_error(place) from None
    except ValueError as error:
        try:
            # A NumPy array is printed with spaces or line breaks in place of commas.
            value = ast.literal_eval(_BETWEEN_OBJECTS.sub(_with_comma, text.strip()))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            raise InputError(f"{place}: the cell {text!r:.40} is not JSON: {error}") from error
    check_nesting(value, place)
    return value


def _with_comma(found: re.Match[str]) -> str:
    return "}, " if found[0].startswith("}") else found[0]
