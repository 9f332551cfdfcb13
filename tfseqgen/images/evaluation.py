"""Generated images against real ones."""

import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen.errors import InputError, InputWarning, require_choice, require_count
from tfseqgen.images.choosing import load_extractor
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.options import METRICS, SAMPLE_SIZE
from tfseqgen.images.pixels import ValueRange, check_value_range
from tfseqgen.images.scores import NEIGHBOURS, SPLITS, fid_score, is_score, sample_scores
from tfseqgen.images.sources import ImageSet, real_image_set
from tfseqgen.images.survey import Survey, survey
from tfseqgen.results.arrays import check_same_size, squared_distances
from tfseqgen.results.frechet import Gaussian, between, bias_caution
from tfseqgen.results.result import Example, Result, Score
from tfseqgen.results.statistics import Statistics, check_statistics_path, holds_statistics
from tfseqgen.storage import PathLike

_FEWEST_IMAGES = {"is": SPLITS, "precision": NEIGHBOURS + 1, "recall": NEIGHBOURS + 1}
_EXAMPLES = 8
Side = ImageSet | Statistics


def compare_images(
    real: Any,
    generated: Any,
    *,
    metrics: Sequence[str] | None = None,
    extractor: Any = "keras",
    weights: PathLike | None = None,
    value_range: ValueRange | None = None,
    real_range: ValueRange | None = None,
    sample_size: int = SAMPLE_SIZE,
    save_statistics: PathLike | None = None,
    seed: int = 0,
) -> Result:
    """Score generated images, with one pass of the extractor over each set.

    Args:
        real, generated: a folder, a `.npz` or `.npy` file, an array, a `tf.data.Dataset`, or
            `metrics.Statistics` or their file.
        metrics: any of "fid", "is", "kid", "precision" and "recall". By default, all that the
            inputs and the extractor allow.
        extractor, weights: see `images.load_extractor`.
        value_range: of arrays' pixels. Only uint8 arrays may go without.
        real_range: of the real arrays, if theirs is another.
        sample_size: FID and IS use every image. KID, precision, recall, FID's interval and the
            controls use a random sample of at most this many of each set.
        save_statistics: a `.npz` file to write the real set's statistics to.
        seed: picks the samples.
    """
    require_count("sample_size", sample_size, minimum=2 * (NEIGHBOURS + 1))
    if save_statistics is not None:
        check_statistics_path(save_statistics)
    value_range = check_value_range(value_range)
    sides = (
        _statistics(real) or real_image_set(real, real_range, value_range),
        _statistics(generated) or ImageSet(generated, "the generated images", value_range),
    )
    wanted = _choose_metrics(metrics, *sides)
    network = load_extractor(extractor, weights=weights)
    notes = [*network.notes, *_check_sides(sides, (real, generated), network)]

    first, second = (
        survey(
            side,
            network,
            sample_size=sample_size,
            seed=seed + is_generated,
            with_statistics="fid" in wanted or (save_statistics is not None and not is_generated),
            with_probabilities="is" in wanted and (None if metrics is None else True),
            with_thumbnails=bool(is_generated),
        )
        if isinstance(side, ImageSet)
        else Survey(side.count, side)
        for is_generated, side in enumerate(sides)
    )
    if save_statistics is not None and first.statistics is not None:
        origin = network.probed_origin() if isinstance(sides[0], ImageSet) else sides[0].origin
        dataclasses.replace(first.statistics, origin=origin).save(save_statistics)
    if metrics is None:  # A dataset's size, and an extractor's outputs, show only now.
        wanted = [x for x in _choose_metrics(None, first, second) if x in wanted]
        wanted = [name for name in wanted if name != "is" or network.gives_classes]

    scores = _scores(first, second, wanted, notes)
    controls = _controls(first, second, wanted, seed)
    if not controls:
        notes.append("There is no control: it needs four or more real images, not statistics.")
    settings = {"extractor": str(network.origin()), "real_images": first.count or "unknown"}
    settings.update(generated_images=second.count or "unknown")
    settings["skipped_files"] = sum(len(getattr(side, "skipped", ())) for side in sides)
    if max(first.count or 0, second.count or 0) > sample_size:
        settings["sample_size"] = sample_size
    return Result({"generated": scores}, controls, settings, notes, _examples(first, second))


def image_statistics(
    images: Any,
    *,
    extractor: Any = "keras",
    weights: PathLike | None = None,
    value_range: ValueRange | None = None,
) -> Statistics:
    """What FID needs of a set of images, to save and use in its place."""
    image_set = ImageSet(images, "the images", check_value_range(value_range))
    network = load_extractor(extractor, weights=weights)
    for message in _skipped_note(image_set):
        warnings.warn(message, InputWarning, stacklevel=2)
    statistics = survey(image_set, network, sample_size=0, with_statistics=True).statistics
    assert statistics is not None
    return dataclasses.replace(statistics, origin=network.probed_origin())


def _statistics(source: Any) -> Statistics | None:
    if isinstance(source, str | Path) and holds_statistics(source):
        return Statistics.load(source)
    return source if isinstance(source, Statistics) else None


def _choose_metrics(
    metrics: Sequence[str] | None, real: Side | Survey, generated: Side | Survey
) -> list[str]:
    def obstacle(name: str) -> str | None:
        for side in {"fid": (), "is": (generated,)}.get(name, (real, generated)):
            if isinstance(side, Statistics):
                return f"{name} needs the images themselves: statistics serve only fid"
            if side.count is not None and side.count < (fewest := _FEWEST_IMAGES.get(name, 2)):
                where = getattr(side, "name", "")
                return f"{where}: has {side.count} images; {name.upper()} needs {fewest}"
        return None

    if metrics is None:
        return [name for name in METRICS if obstacle(name) is None]
    names = [metrics] if isinstance(metrics, str) else list(metrics) or [""]
    names = [require_choice("a metric", name.lower(), METRICS) for name in names]
    for message in filter(None, map(obstacle, names)):
        raise InputError(message)
    return [name for name in METRICS if name in names]


def _check_sides(sides: Sequence[Side], sources: Sequence[Any], network: Extractor) -> list[str]:
    notes = []
    for side, source in zip(sides, sources, strict=True):
        if isinstance(side, ImageSet):
            notes += _skipped_note(side)
            continue
        name = "the statistics" if source is side else str(source)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            shape = side.origin.probe_shape if side.origin else None
            side.check_origin(network.probed_origin(shape), name)
        notes += [f"{each.message}." for each in caught if each.category is InputWarning]
    return notes


def _skipped_note(images: ImageSet) -> list[str]:
    if not images.skipped:
        return []
    count, first = len(images.skipped), images.skipped[0].name
    return [f"{images.name}: skipped {count} hidden or other files, such as {first!r}."]


def _scores(
    real: Survey, generated: Survey, wanted: list[str], notes: list[str]
) -> dict[str, Score]:
    scores = {}
    if "fid" in wanted and real.statistics and generated.statistics:
        gaussians = Gaussian(real.statistics, "the real set"), Gaussian(generated.statistics, "")
        scores["fid"] = fid_score(*gaussians, real.features, generated.features)
        if caution := bias_caution(*gaussians):
            warnings.warn(caution, InputWarning, stacklevel=3)
            notes.append(f"W{caution[1:]}.")
    if "is" in wanted and generated.probabilities is not None:
        scores["is"] = is_score(generated.probabilities)
    if real.features is not None and generated.features is not None:
        check_same_size(real.features.shape[1], generated.features.shape[1])
        scores.update(sample_scores(real.features, generated.features, wanted))
    if missing := [name for name in wanted if name not in scores]:
        raise InputError(f"there are too few images for {missing[0]}")
    return scores


def _controls(
    real: Survey, generated: Survey, wanted: list[str], seed: int
) -> dict[str, dict[str, Score]]:
    """What a perfect generator scores, and beside it ours at the same sample size."""
    if real.features is None or len(real.features) < 4:
        return {}
    shuffler = np.random.default_rng(seed)
    rows = shuffler.permutation(real.features)
    size = len(rows) // 2
    rivals = {"real": rows[size:]}
    if generated.features is not None:
        rivals["generated"] = shuffler.permutation(generated.features)
        size = min(size, len(generated.features))
    controls, reference = {}, Gaussian(rows[:size], "") if "fid" in wanted else None
    for name, others in rivals.items():
        scores = sample_scores(rows[:size], others[:size], wanted)
        if reference is not None:
            scores["fid"] = Score(between(reference, Gaussian(others[:size], "")))
        if scores:
            controls[f"{name} against real, {size} each"] = scores
    if "is" in wanted and real.probabilities is not None and len(real.probabilities) >= SPLITS:
        probabilities = shuffler.permutation(real.probabilities)[: generated.count]
        controls[f"{len(probabilities)} real images"] = {"is": is_score(probabilities)}
    return controls


def _examples(real: Survey, generated: Survey) -> dict[str, list[Example]]:
    if (
        real.features is None
        or generated.thumbnails is None
        or generated.thumbnail_features is None
    ):
        return {}
    tables = squared_distances(generated.thumbnail_features, real.features)
    distances = np.sqrt(np.concatenate([table.min(axis=1) for _, table in tables]))
    ranked = [
        Example(float(distances[x]), image=generated.thumbnails[x]) for x in distances.argsort()
    ]
    count, among = min(_EXAMPLES, len(ranked) // 2), f"of {len(ranked)} generated images"
    return {
        f"Best {among}: nearest to a real one in features": ranked[:count],
        f"Worst {among}: farthest from any real one": ranked[::-1][:count],
    }
