"""Batches on their way to a step."""

import concurrent.futures
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfseqgen.text.batching import Arrays, BatchSource


def passes(batches: BatchSource, seed: int | None, start: int) -> Iterator[Any]:
    """The plans of pass after pass, from step `start` on. The seed alone decides their order."""
    first, done = divmod(start, len(batches))
    for number in itertools.count(first):
        plan = batches.plan(None if seed is None else np.random.default_rng([seed, number]))
        yield from plan[done if number == first else 0 :]


def feed(batches: BatchSource, plan: Iterable[Any], replicas: int) -> Iterator[list[Arrays]]:
    """Each batch in parts for the replicas. The next is read while a step works on this one."""

    def read(step: Any) -> list[Arrays]:
        return batches.split(batches.take(step), replicas)

    with concurrent.futures.ThreadPoolExecutor(1) as reader:
        reading = itertools.chain((reader.submit(read, step) for step in plan), [None])
        for ready, _ in itertools.pairwise(reading):
            assert ready is not None
            yield ready.result()
