"""How a command ends on Ctrl-C or SIGTERM: soon, with one status, and with no draft left."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from tfseqgen import storage
from tfseqgen.engine import signals

INTERRUPTED = 130
_SECONDS_TO_UNWIND = 3


@contextlib.contextmanager
def ending_on_interrupt(*, owns_process: bool) -> Iterator[None]:
    """Raise `KeyboardInterrupt` on either signal, unless a recipe has set a handler of its own.

    Args:
        owns_process: whether to end the process if the block is stuck in a long call.
    """
    interrupted, has_ended = threading.Event(), threading.Event()

    def interrupt(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def end_if_stuck(number: int) -> None:
        if signal.getsignal(number) is interrupt and not has_ended.wait(_SECONDS_TO_UNWIND):
            storage.remove_unfinished()
            os._exit(INTERRUPTED)

    watching = signals.watched_by(end_if_stuck) if owns_process else contextlib.nullcontext()
    try:
        with signals.handled_by(interrupt), watching:
            yield
    except Exception as error:  # An import or a trace that is cut off raises errors of its own.
        if interrupted.is_set():
            raise KeyboardInterrupt from error
        raise
    finally:
        has_ended.set()
