"""How a command starts TensorFlow: quietly, quickly, and with threads that suit the cores.

All of this holds for the whole process, so `import tfseqgen` does none of it.
"""

import atexit
import contextlib
import gc
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfseqgen import runtime
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.recipes.settings import Settings
from tfseqgen.storage import is_keras_file

_STANDARD_ERROR = 2
_GREETINGS = re.compile(rb"^(I\d{4} |WARNING: All log messages before absl).*\n", re.MULTILINE)
_FEW_INPUTS_BYTES = 2**21
_LARGE_MODEL_BYTES = 100 * 2**20


def prepare_tensorflow(settings: Settings) -> None:
    """Set the process up for TensorFlow, which the command may go on to import."""
    if runtime.count_cores() == 2 and not _has_large_ops(settings):
        # Our graphs keep two cores busy with separate ops, and lose time if each is split as well.
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    if runtime.loaded_tensorflow() is not None:
        return
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or it takes the whole card.
    atexit.register(gc.freeze)  # Or Python spends a second on TensorFlow's objects as it ends.
    runtime.around_import("tensorflow", _without_garbage_collection)
    # Any lower level reports a missing GPU as an error. Real errors reach Python as exceptions.
    if os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
        runtime.around_import("tensorflow", _quietly)


def _has_large_ops(settings: Settings) -> bool:
    """Return whether the work is one chain of large ops, as in a pretrained network."""
    given = settings.given()
    if is_keras_file(given.get("extractor", "")):
        return True
    model = given.get("model") or given.get("start_from")
    if model is None and "teacher" in given:  # The student is pretrained, if its inputs are few.
        return "width" not in given and _size_of(given.get("sources", "")) < _FEW_INPUTS_BYTES
    return model is not None and (is_pretrained(model) or _size_of(model) > _LARGE_MODEL_BYTES)


def _size_of(path: str) -> int:
    return Path(path).stat().st_size if Path(path).is_file() else 0


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would walk the import's millions of lasting objects in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Drop what TensorFlow's libraries log before they read the level, and quiet its loggers."""
    with contextlib.nullcontext() if sys.stderr is None else _without_greetings():
        yield
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


@contextlib.contextmanager
def _without_greetings() -> Iterator[None]:
    with tempfile.TemporaryFile() as caught, os.fdopen(os.dup(_STANDARD_ERROR), "wb") as real:
        os.dup2(caught.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(real.fileno(), _STANDARD_ERROR)
            caught.seek(0)
            real.write(_GREETINGS.sub(b"", caught.read()))
