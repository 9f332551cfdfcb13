"""The job that `generation_speed.py` leaves for a peer, and how a peer is timed on it."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

FOLDER, BEAM = Path(sys.argv[1]), int(sys.argv[2])
WEIGHTS = {name: np.ascontiguousarray(x) for name, x in np.load(FOLDER / "weights.npz").items()}
SETTINGS = json.loads((FOLDER / "settings.json").read_text())
PAD, START, END = 0, 1, 2


def positions() -> np.ndarray:
    width = SETTINGS["width"]
    angles = np.arange(512)[:, None] * 1e4 ** (-np.arange(0, width, 2) / width)
    return np.concatenate([np.sin(angles), np.cos(angles)], axis=1).astype(np.float32)


def report(translate: Callable[[list[list[int]], int], list[list[int]]]) -> None:
    """Time `translate` on inputs sorted by length, and print its best over several batch sizes."""
    order = np.argsort([len(ids) for ids in SETTINGS["ids"]], kind="stable")
    sources = [[*SETTINGS["ids"][row], END] for row in order]
    translate(sources[:32], 32)
    runs = []
    for batch_size in (32, 64, 128, 256):
        start = time.perf_counter()
        outputs = translate(sources, batch_size)
        runs.append((time.perf_counter() - start, batch_size))
    seconds, batch_size = min(runs)
    ids = [outputs[row] for row in np.argsort(order)]
    print(json.dumps({"seconds": seconds, "batch_size": batch_size, "ids": ids}))
