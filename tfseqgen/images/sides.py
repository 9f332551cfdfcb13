"""The sets of a comparison, and the metrics that they allow."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError, require_choice
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.memorisation import FEWEST_TRAINING_IMAGES
from tfseqgen.images.options import METRICS
from tfseqgen.images.scores import SPLITS, fewest_sampled
from tfseqgen.images.sources import ImageSet
from tfseqgen.images.survey import Survey
from tfseqgen.results.manifolds import NEIGHBOURS
from tfseqgen.results.statistics import (
    Origin,
    Statistics,
    holds_images,
    holds_statistics,
    unknown_origin_caution,
)

TRAINING_SET_METRICS = ("memorisation", "train_distance")
_GENERATED_SET_METRICS = ("is", "fd_infinity", *TRAINING_SET_METRICS)
_FEWEST_IMAGES = {"is": SPLITS} | {name: k + 1 for name, k in NEIGHBOURS.items()}


@dataclasses.dataclass(frozen=True)
class Side:
    """The real or the generated set: its images, statistics in their place, or both."""

    name: str
    images: ImageSet | None = None
    statistics: Statistics | None = None

    @classmethod
    def open(cls, source: Any, as_images: Callable[[], ImageSet], *, only_fid: bool) -> "Side":
        if isinstance(source, Statistics):
            return cls("the statistics", statistics=source)
        if isinstance(source, str | Path) and holds_statistics(source):
            images = as_images() if holds_images(source) and not only_fid else None
            return cls(str(source), images, Statistics.load(source))
        images = as_images()
        return cls(images.name, images)

    def check_origin(self, network: Extractor) -> None:
        """Refuse statistics that another extractor made."""
        if self.statistics is not None and self.statistics.origin is not None:
            probed = network.with_probe(network.origin(), self.statistics.origin.probe_shape)
            self.statistics.check_origin(probed, self.name)

    def notes(self, origin: Origin) -> list[str]:
        notes = self.images.notes() if self.images else []
        if self.statistics is not None and self.statistics.origin is None:
            notes.append(f"{unknown_origin_caution(self.name, origin)}.")
        if self.statistics is not None and self.images is not None:
            notes.append(f"{self.name}: FID uses its statistics, and the rest use its images.")
        return notes


def named_metrics(metrics: Sequence[str] | None) -> list[str] | None:
    if metrics is None:
        return None
    given = [metrics] if isinstance(metrics, str) else list(metrics)
    if not given:
        raise InputError(f"a metric must be one of {', '.join(METRICS)}, but none was given")
    names = [require_choice("a metric", name.lower(), METRICS) for name in given]
    return list(dict.fromkeys(names))


def choose_metrics(
    named: list[str] | None, real: Side, generated: Side, train: ImageSet | None
) -> list[str]:
    """Return the metrics named, or by default all that the sets allow but FD-infinity.

    A training set always adds the metrics that it is for.
    """
    if train is not None and train.count is not None:
        train.require(train.count, FEWEST_TRAINING_IMAGES, "the memorisation check")
    if named is None:
        usual = [name for name in METRICS if name not in ("fd_infinity", *TRAINING_SET_METRICS)]
        named = [name for name in usual if _obstacle(name, real, generated) is None]
    if train is not None:
        named = [name for name in METRICS if name in (*named, *TRAINING_SET_METRICS)]
    for name in named:
        if name in TRAINING_SET_METRICS and train is None:
            raise InputError(f"{name} needs the training images: --train, or train= in Python")
        if obstacle := _obstacle(name, real, generated):
            raise InputError(obstacle)
    return named


def can_score(metric: str, real: Survey, generated: Survey) -> bool:
    """Whether a metric is possible. A dataset's size and a network's outputs show only now."""
    if metric == "is":
        return generated.probabilities is not None and len(generated.probabilities) >= SPLITS
    return fewest_sampled(real, generated) >= _FEWEST_IMAGES.get(metric, 2)


def _obstacle(metric: str, real: Side, generated: Side) -> str | None:
    """Return why the sets rule out a metric, or None if they do not."""
    if metric == "fid":
        return None
    fewest = _FEWEST_IMAGES.get(metric, 2)
    for side in [generated] if metric in _GENERATED_SET_METRICS else [real, generated]:
        if side.images is None:
            return f"{metric} needs the images themselves: statistics serve only fid"
        if side.images.count is not None and side.images.count < fewest:
            return f"{side.name}: has {side.images.count} images; {metric.upper()} needs {fewest}"
    return None
