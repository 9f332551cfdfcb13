"""Batches on their way to a step."""

import concurrent.futures
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfseqgen.data.batching import Arrays, BatchSource
from tfseqgen.data.examples import Examples


@dataclasses.dataclass(frozen=True)
class Shards:
    """One batch, with a part for each replica.

    Attributes:
        used: how many of the parts hold rows of their own. If a batch is too small to go round,
            each spare replica gets a copy of the first part, and its result counts for nothing.
    """

    parts: list[Arrays]
    used: int
    kind: type[Examples]

    def groups(self, size: int) -> Iterator[tuple["Shards", bool]]:
        """Yield micro-batches of `size` parts, each with whether it is the last that holds rows."""
        for start in range(0, self.used, size):
            left = self.used - start
            yield Shards(self.parts[start : start + size], min(left, size), self.kind), left <= size


def read_shards(batches: BatchSource, step: Any, replicas: int) -> Shards:
    """Read the batch that `step` plans, and split it among the replicas."""
    parts = batches.split(batches.take(step), replicas)
    spares = [parts[0]] * (replicas - len(parts))
    return Shards(parts + spares, len(parts), batches.kind)


def passes(batches: BatchSource, seed: int | None, start: int) -> Iterator[Any]:
    """Yield each step's plan, pass after pass, from step `start`. The seed decides the order."""
    first, done = divmod(start, len(batches))
    for number in itertools.count(first):
        plan = batches.plan(None if seed is None else np.random.default_rng([seed, number]))
        yield from plan[done:]
        done = 0


def feed(batches: BatchSource, plan: Iterable[Any], replicas: int) -> Iterator[Shards]:
    """Yield the planned batches, reading the next while a step works on this one."""
    with concurrent.futures.ThreadPoolExecutor(1) as reader:
        ready = None
        for step in plan:
            following = reader.submit(read_shards, batches, step, replicas)
            if ready is not None:
                yield ready.result()
            ready = following
        if ready is not None:
            yield ready.result()
