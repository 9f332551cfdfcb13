"""The mean and covariance of a set of features: merged, saved and loaded."""

import dataclasses
import json
import math
import warnings
import zipfile
from pathlib import Path
from typing import Self

import numpy as np
import numpy.typing as npt

from tfseqgen import storage
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.results.arrays import as_rows
from tfseqgen.results.numpy_files import FILE_ERRORS, read_header
from tfseqgen.results.origin import Origin

FORMAT_VERSION = 1
MAX_FEATURES = 16_384


@dataclasses.dataclass(frozen=True, eq=False)
class Statistics:
    """All that FID needs of a set. `count` and `origin` are None where a file does not say."""

    mean: np.ndarray
    covariance: np.ndarray
    count: int | None = None
    origin: Origin | None = None

    @classmethod
    def of(cls, features: npt.ArrayLike) -> Self:
        rows = as_rows(features, "the features")
        check_feature_count(rows.shape[1])
        centred = rows - rows.mean(axis=0)
        return cls(rows.mean(axis=0), centred.T @ centred / (len(rows) - 1), len(rows))

    def save(self, path: storage.PathLike) -> None:
        """A `.npz` file with `mu` and `sigma`, which other tools read too, and a JSON `record`."""
        check_statistics_path(path)
        origin = self.origin and dataclasses.asdict(self.origin)
        record = {"format_version": FORMAT_VERSION, "count": self.count, "origin": origin}
        with storage.atomic_path(path) as draft, draft.open("wb") as stream:
            np.savez(stream, mu=self.mean, sigma=self.covariance, record=json.dumps(record))

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Read what `save` wrote, or another tool's `mu` and `sigma`."""
        try:
            with zipfile.ZipFile(path) as archive:
                for name in {"mu.npy", "sigma.npy", "record.npy"} & {*archive.namelist()}:
                    shape, _, dtype = read_header(archive.open(name))
                    if math.prod(shape) * dtype.itemsize > 8 * MAX_FEATURES**2:
                        raise ValueError(f"it has more than {MAX_FEATURES:,} features")
            with np.load(path, allow_pickle=False) as arrays:
                mean, covariance = (arrays[name].astype(np.float64) for name in ("mu", "sigma"))
                record = json.loads(str(arrays["record"])) if "record" in arrays else {}
            storage.check_version("it", record.get("format_version", 1), FORMAT_VERSION)
            origin = Origin(**record["origin"]) if record.get("origin") else None
            count = None if record.get("count") is None else int(record["count"])
            _check_moments(mean, covariance)
        except (*FILE_ERRORS, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: cannot load statistics: {error}") from error
        return cls(mean, covariance, count, origin)

    def check_origin(self, origin: Origin, name: str = "the statistics") -> None:
        """Refuse features of another origin, and warn if there is no telling."""
        if self.origin is None:
            message = (
                f"{name}: the origin is unknown. The score means something only if "
                f"{origin.extractor} made them; other tools' files need the 2015 extractor"
            )
            warnings.warn(message, InputWarning, stacklevel=3)
        elif self.origin != origin:
            raise InputError(f"{name}: made by {self.origin}, which does not compare with {origin}")
        elif self.origin.probe_answer and origin.probe_answer:
            ours, theirs = np.array(self.origin.probe_answer), np.array(origin.probe_answer)
            slack = 1e-3 * np.abs(ours).max()
            if ours.shape != theirs.shape or np.abs(ours - theirs).max() > slack:
                raise InputError(
                    f"{name}: made by another extractor of the name {origin.extractor}"
                )


def holds_statistics(path: storage.PathLike) -> bool:
    if not (Path(path).is_file() and zipfile.is_zipfile(path)):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return {"mu.npy", "sigma.npy"} <= set(archive.namelist())
    except FILE_ERRORS as error:
        raise InputError(f"{path}: not a NumPy file, or a damaged one: {error}") from error


def check_statistics_path(path: storage.PathLike) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: the name of a statistics file must end in .npz")
    if Path(path).exists() and not holds_statistics(path):
        raise InputError(f"{path}: exists and holds something else than statistics")
    storage.check_writable(path)


def check_feature_count(count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{count:,} features are past the limit of {MAX_FEATURES:,}: pool them")


def _check_moments(mean: np.ndarray, covariance: np.ndarray) -> None:
    if mean.ndim != 1 or not mean.size or covariance.shape != (mean.size, mean.size):
        raise ValueError(f"mu has shape {mean.shape} and sigma {covariance.shape}")
    if not (np.isfinite(mean).all() and np.isfinite(covariance).all()):
        raise ValueError("it holds values that are not finite")
    slack = 1e-4 * np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > slack or covariance.diagonal().min() < -slack:
        raise ValueError("sigma is not a covariance matrix")
