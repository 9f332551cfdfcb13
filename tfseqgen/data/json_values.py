"""JSON in users' files, with a limit on its nesting."""

import json
from collections.abc import Mapping
from typing import Any, Self

from tfseqgen.errors import InputError

MAX_NESTING = 100


class SpelledFloat(float):
    """A number that remembers how its file wrote it, so that as a text `1.50` stays `1.50`."""

    spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number.spelling = spelling
        return number


DECODER = json.JSONDecoder(parse_float=SpelledFloat)


def parse_line(text: str, place: str) -> Any:
    try:
        value = DECODER.decode(text)
    except RecursionError:
        raise nesting_error(place) from None
    except ValueError as error:
        cause = str(error).replace("line 1 ", "")
        raise InputError(
            f"{place}: is not one JSON object ({cause}); give each row one whole line, or put the "
            "rows in an array"
        ) from error
    if text.count("[") + text.count("{") > MAX_NESTING:
        check_nesting(value, place)
    return value


def check_nesting(value: Any, place: str) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [x for x in level if isinstance(x, list | tuple | Mapping)]
        if not containers:
            return
        level = [y for x in containers for y in (x.values() if isinstance(x, Mapping) else x)]
    raise nesting_error(place)


def nesting_error(place: str) -> InputError:
    return InputError(f"{place}: its lists and objects are nested more than {MAX_NESTING} deep")
