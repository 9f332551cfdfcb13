"""Refusing a model that cannot fit, before the system kills the process for it."""

import os
from pathlib import Path

import tensorflow as tf

from tfseqgen.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BYTES_PER_WEIGHT = 4


def require_memory(weights: int, what: str, *, copies: int = 1) -> None:
    """Raise `InputError` if so many weights cannot be trained in this machine's memory.

    Training keeps `copies` of each weight: itself, its gradient and its optimizer's state.
    """
    needed, available = weights * copies * _BYTES_PER_WEIGHT, memory_bytes()
    if available is not None and needed > available and not tf.config.list_physical_devices("GPU"):
        raise InputError(
            f"{what} needs {needed / 2**30:,.1f} GiB for its {weights:,} weights, and this machine "
            f"has {available / 2**30:,.1f} GiB: choose a smaller width, depth or vocabulary"
        )


def memory_bytes() -> int | None:
    """Return the memory of this machine or container, if the system tells."""
    if not hasattr(os, "sysconf"):
        return None
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return physical if limit == "max" else min(physical, int(limit))
