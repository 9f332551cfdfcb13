"""Ctrl-C and SIGTERM, also while the main thread is in a long call. This needs no TensorFlow."""

import contextlib
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Set both signals' handler for a block. Off the main thread, no signal arrives."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in INTERRUPTS:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextlib.contextmanager
def watched_by(action: Callable[[int], None]) -> Iterator[None]:
    """Call `action` on another thread as soon as a signal arrives in the block.

    Python calls a handler only between its own instructions, and one graph may run for minutes.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def watch() -> None:
        with reader:
            while received := reader.recv(1):
                if received[0] in INTERRUPTS:
                    action(received[0])

    threading.Thread(target=watch, daemon=True).start()
    with writer:
        previous = signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
