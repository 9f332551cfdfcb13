"""Starts TensorFlow quietly, unless the user has set its level of logging to 0."""

import contextlib
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator

_STANDARD_ERROR = 2
_GREETINGS = re.compile(rb"^(I\d{4} |WARNING: All log messages before absl).*\n", re.MULTILINE)


@contextlib.contextmanager
def _without_greetings() -> Iterator[None]:
    """Some of its libraries log before they have read the level. Anything else is passed on."""
    with tempfile.TemporaryFile() as caught, os.fdopen(os.dup(_STANDARD_ERROR), "wb") as real:
        os.dup2(caught.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(real.fileno(), _STANDARD_ERROR)
            caught.seek(0)
            real.write(_GREETINGS.sub(b"", caught.read()))


# Any lower level reports a missing GPU as an error. Real errors reach Python as exceptions.
IS_QUIET = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0"
if IS_QUIET and sys.stderr and "tensorflow" not in sys.modules:
    with _without_greetings():
        importlib.import_module("tensorflow")
