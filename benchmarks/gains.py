"""One system's lead over another on the same inputs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import tfseqgen as tsg


def kept_outputs(model: Path, name: str, write: Callable[[Any], list[str]]) -> list[str]:
    """Return what `write` makes with a saved model. A file keeps that until the model changes."""
    path = model.with_name(f"{model.stem}-{name}.json")
    if not path.exists() or path.stat().st_mtime < model.stat().st_mtime:
        path.write_text(json.dumps(write(tsg.models.load(model))))
    return json.loads(path.read_text())


def _ratio(sums: np.ndarray) -> float:
    return sums[0] / sums[1]


def gain(ours: Any, theirs: Any, score: Callable[[np.ndarray], float] = _ratio) -> str:
    """Both scores, and their difference with the 95% interval of a paired bootstrap.

    Args:
        ours, theirs: statistics [inputs, kinds], or a value for each input.
        score: from the statistics' sums.
    """
    ours, theirs = (np.asarray(each, float) for each in (ours, theirs))
    if ours.ndim == 1:
        ours, theirs = (np.column_stack([each, np.ones(len(each))]) for each in (ours, theirs))
    count = len(ours)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 2000)
    low, high = np.percentile([score(x @ ours) - score(x @ theirs) for x in draws], [2.5, 97.5])
    first, second = score(ours.sum(axis=0)), score(theirs.sum(axis=0))
    return f"{first:.4g} against {second:.4g}: {first - second:+.3g} [{low:+.3g}, {high:+.3g}]"
