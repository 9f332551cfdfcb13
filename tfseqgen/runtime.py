"""Starts TensorFlow quietly, with defaults that it reads once. A variable that is set wins."""

import contextlib
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator

import numpy as np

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


def _has_avx512() -> bool:
    found = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    return not {"X86_V4", "AVX512_SKX"}.isdisjoint(found)


# Any lower level reports a missing GPU as an error. Real errors reach Python as exceptions.
IS_QUIET = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0"
if "tensorflow" not in sys.modules:
    if _has_avx512():  # TensorFlow itself leaves oneDNN off on the older of these processors.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    with _without_greetings() if IS_QUIET and sys.stderr else contextlib.nullcontext():
        importlib.import_module("tensorflow")
