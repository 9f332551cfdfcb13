"""The mean and covariance of a set of features: merged, saved and loaded."""

import dataclasses
import json
import math
import warnings
from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt

from tfseqgen import storage
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.results import numpy_files
from tfseqgen.results.arrays import checked_rows, tiles

FORMAT_VERSION = 1
MAX_FEATURES = 16_384


@dataclasses.dataclass(frozen=True)
class Origin:
    """The extractor, weights and resize that made some features.

    Only those of one origin compare.
    """

    extractor: str
    weights: str
    resize: str
    # A callable has no weights to hash, so it is known by its answer to one fixed image.
    probe_shape: list[int] | None = dataclasses.field(default=None, compare=False)
    probe_answer: list[float] | None = dataclasses.field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.extractor} (weights {self.weights[:12]}, resize {self.resize})"


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    """The mean and covariance of a set's features, which is all that FID needs of it.

    `count` and `origin` are None where a file does not say.
    """

    mean: np.ndarray
    covariance: np.ndarray
    count: int | None = None
    origin: Origin | None = None

    @classmethod
    def of(cls, features: npt.ArrayLike) -> Self:
        """Compute the statistics of features [samples, size]."""
        rows = checked_rows(features, "the features")
        check_feature_count(rows.shape[1])
        mean, products = rows.mean(axis=0, dtype=np.float64), np.zeros((rows.shape[1],) * 2)
        for _, centred in tiles(rows):
            centred -= mean
            products += centred.T @ centred
        return cls(mean, products / (len(rows) - 1), len(rows))

    def save(self, path: storage.PathLike) -> None:
        """Write a `.npz` file with `mu` and `sigma`, as other tools do, and a JSON `record`."""
        check_statistics_path(path)
        origin = self.origin and dataclasses.asdict(self.origin)
        record = {"format_version": FORMAT_VERSION, "count": self.count, "origin": origin}
        with storage.atomic_path(path) as draft, draft.open("wb") as stream:
            np.savez(stream, mu=self.mean, sigma=self.covariance, record=json.dumps(record))

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read what `save` wrote, or another tool's `mu` and `sigma`."""
        try:
            with numpy_files.open_arrays(path) as arrays:
                mean = _read_array(arrays, "mu").astype(np.float64)
                covariance = _read_array(arrays, "sigma").astype(np.float64)
                record = {}
                if "record" in arrays:
                    record = json.loads(str(_read_array(arrays, "record")))
            storage.check_version("it", record.get("format_version", 1), FORMAT_VERSION)
            origin = Origin(**record["origin"]) if record.get("origin") else None
            count = None if record.get("count") is None else int(record["count"])
            _check_moments(mean, covariance)
        except (*numpy_files.FILE_ERRORS, TypeError, AttributeError) as error:
            cause = numpy_files.cause(error)
            raise InputError(f"{path}: cannot load statistics: {cause}") from error
        return cls(mean, covariance, count, origin)

    def check_origin(self, origin: Origin, name: str = "the statistics") -> None:
        """Refuse features of another origin, and warn if there is no telling."""
        if self.origin is None:
            warnings.warn(unknown_origin_caution(name, origin), InputWarning, stacklevel=3)
        elif self.origin != origin:
            raise InputError(f"{name}: made by {self.origin}, which does not compare with {origin}")
        elif self.origin.probe_answer and origin.probe_answer:
            ours, theirs = np.array(self.origin.probe_answer), np.array(origin.probe_answer)
            slack = 1e-3 * np.abs(ours).max()
            if ours.shape != theirs.shape or np.abs(ours - theirs).max() > slack:
                raise InputError(
                    f"{name}: made by another extractor of the name {origin.extractor}"
                )


def unknown_origin_caution(name: str, origin: Origin) -> str:
    return (
        f"{name}: the origin is unknown. The score means something only if {origin.extractor} "
        "made them, after the same resize. Other tools use the 2015 extractor, but pytorch-fid "
        "and clean-fid each resize in their own way, and that alone moves FID"
    )


def holds_statistics(path: storage.PathLike) -> bool:
    return {"mu", "sigma"} <= _ranks_of_arrays(path).keys()


def holds_images(path: storage.PathLike) -> bool:
    """Whether an archive holds images. It may hold statistics too, as guided-diffusion's do."""
    return any(axes in (3, 4) for axes in _ranks_of_arrays(path).values())


def _ranks_of_arrays(path: storage.PathLike) -> dict[str, int]:
    with numpy_files.refusing_damage(path):
        if not Path(path).is_file() or not numpy_files.is_archive(path):
            return {}
        with numpy_files.open_arrays(path) as arrays:
            return {name: len(array.shape) for name, array in arrays.items()}


def check_statistics_path(path: storage.PathLike) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: the name of a statistics file must end in .npz")
    if Path(path).exists() and (not holds_statistics(path) or holds_images(path)):
        raise InputError(f"{path}: exists and holds something else than statistics")
    storage.check_writable(path)


def check_feature_count(count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{count:,} features are past the limit of {MAX_FEATURES:,}: pool them")


def _read_array(arrays: dict[str, numpy_files.StoredArray], name: str) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"it has no array {name}")
    array = arrays[name]
    if array.dtype.hasobject:
        raise ValueError(f"{name} holds pickled objects, which are never loaded")
    if math.prod(array.shape) * array.dtype.itemsize > 8 * MAX_FEATURES**2:
        raise ValueError(f"it has more than {MAX_FEATURES:,} features")
    array.check_size()
    return array.read()


def _check_moments(mean: np.ndarray, covariance: np.ndarray) -> None:
    if mean.ndim != 1 or not mean.size or covariance.shape != (mean.size, mean.size):
        raise ValueError(f"mu has shape {mean.shape} and sigma {covariance.shape}")
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise ValueError("it holds values that are not finite")
    slack = 1e-4 * np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > slack or covariance.diagonal().min() < -slack:
        raise ValueError("sigma is not a covariance matrix")
