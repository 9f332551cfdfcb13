"""How TensorFlow starts: quietly, unless the user has set its level of logging to 0."""

import contextlib
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator

_STANDARD_ERROR = 2
_GREETINGS = re.compile(rb"^(I\d{4} |WARNING: All log messages before absl).*\n", re.MULTILINE)


def give_each_op_one_thread() -> None:
    """Our graphs keep two cores busy with separate ops, and lose time if each op is split as well.

    It holds for the whole process, so it is for commands, and must come before the first op.
    """
    has_affinity = hasattr(os, "sched_getaffinity")
    if (len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()) == 2:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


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
