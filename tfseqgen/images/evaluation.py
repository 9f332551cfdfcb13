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
from tfseqgen.results.origin import Origin
from tfseqgen.results.result import Example, Result, Score
from tfseqgen.results.statistics import (
    Statistics,
    check_statistics_path,
    holds_statistics,
    unknown_origin_caution,
)
from tfseqgen.storage import PathLike

_FEWEST_IMAGES = {"kid": 2, "is": SPLITS, "precision": NEIGHBOURS + 1, "recall": NEIGHBOURS + 1}
_EXAMPLES = 8


@dataclasses.dataclass(frozen=True)
class _Side:
    """The real or the generated set: its images, or else statistics in their place."""

    name: str
    count: int | None
    images: ImageSet | None = None
    statistics: Statistics | None = None

    @classmethod
    def of_images(cls, images: ImageSet) -> "_Side":
        return cls(images.name, images.count, images=images)

    @classmethod
    def of_statistics(cls, source: Any) -> "_Side | None":
        """None if `source` is neither statistics nor their file."""
        if isinstance(source, Statistics):
            return cls("the statistics", source.count, statistics=source)
        if isinstance(source, str | Path) and holds_statistics(source):
            statistics = Statistics.load(source)
            return cls(str(source), statistics.count, statistics=statistics)
        return None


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
    real_side = _Side.of_statistics(real)
    if real_side is None:
        real_side = _Side.of_images(real_image_set(real, real_range, value_range))
    generated_side = _Side.of_statistics(generated)
    if generated_side is None:
        generated_side = _Side.of_images(ImageSet(generated, "the generated images", value_range))
    sides = (real_side, generated_side)
    wanted = _choose_metrics(metrics, real_side, generated_side)
    network = load_extractor(extractor, weights=weights)
    _check_origins(sides, network)

    def survey_of(
        side: _Side, *, seed: int, with_statistics: bool, with_thumbnails: bool
    ) -> Survey:
        if side.images is None:
            return Survey(side.count, side.statistics)
        return survey(
            side.images,
            network,
            sample_size=sample_size,
            seed=seed,
            with_statistics=with_statistics,
            with_probabilities="is" in wanted,
            features_as_logits=metrics is not None,
            with_thumbnails=with_thumbnails,
        )

    real_survey = survey_of(
        real_side,
        seed=seed,
        with_statistics="fid" in wanted or save_statistics is not None,
        with_thumbnails=False,
    )
    generated_survey = survey_of(
        generated_side, seed=seed + 1, with_statistics="fid" in wanted, with_thumbnails=True
    )
    origin = network.origin()  # Not sooner: a Keras model may make its weights on the first batch.
    if save_statistics is not None:
        statistics = real_side.statistics or _with_origin(real_survey, network.with_probe(origin))
        statistics.save(save_statistics)
    if metrics is None:  # A dataset's size, and an extractor's outputs, show only now.
        wanted = [name for name in wanted if _can_score(name, real_survey, generated_survey)]

    notes = list(network.notes)
    for side in sides:
        notes += _input_notes(side, origin)
    scores = _scores(real_survey, generated_survey, wanted, notes)
    controls = _controls(real_survey, generated_survey, wanted, seed)
    if not controls:
        notes.append("There is no control: it needs four or more real images, not statistics.")
    settings = {
        "extractor": str(origin),
        "real_images": real_survey.count or "unknown",
        "generated_images": generated_survey.count or "unknown",
        "skipped_files": sum(len(side.images.skipped) for side in sides if side.images),
    }
    if max(real_survey.count or 0, generated_survey.count or 0) > sample_size:
        settings["sample_size"] = sample_size
    examples = _examples(real_survey, generated_survey)
    return Result({"generated": scores}, controls, settings, notes, examples)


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
    surveyed = survey(image_set, network, sample_size=0, with_statistics=True)
    return _with_origin(surveyed, network.with_probe(network.origin()))


def _with_origin(surveyed: Survey, origin: Origin) -> Statistics:
    assert surveyed.statistics is not None
    return dataclasses.replace(surveyed.statistics, origin=origin)


def _choose_metrics(metrics: Sequence[str] | None, real: _Side, generated: _Side) -> list[str]:
    """Those asked for, or by default all that nothing known so far rules out."""
    if metrics is None:
        return [name for name in METRICS if _obstacle(name, real, generated) is None]
    given = [metrics] if isinstance(metrics, str) else list(metrics)
    if not given:
        raise InputError(f"a metric must be one of {', '.join(METRICS)}, but none was given")
    names = [require_choice("a metric", name.lower(), METRICS) for name in given]
    for name in names:
        if obstacle := _obstacle(name, real, generated):
            raise InputError(obstacle)
    return [name for name in METRICS if name in names]


def _obstacle(metric: str, real: _Side, generated: _Side) -> str | None:
    if metric == "fid":
        return None
    fewest = _FEWEST_IMAGES[metric]
    sides = [generated] if metric == "is" else [real, generated]
    for side in sides:
        if side.images is None:
            return f"{metric} needs the images themselves: statistics serve only fid"
        if side.count is not None and side.count < fewest:
            return f"{side.name}: has {side.count} images; {metric.upper()} needs {fewest}"
    return None


def _can_score(metric: str, real: Survey, generated: Survey) -> bool:
    if metric == "fid":
        return True
    if metric == "is":
        return generated.probabilities is not None and len(generated.probabilities) >= SPLITS
    return min(real.count or 0, generated.count or 0) >= _FEWEST_IMAGES[metric]


def _check_origins(sides: Sequence[_Side], network: Extractor) -> None:
    """Refuse statistics that another extractor made."""
    origin = None
    for side in sides:
        if side.statistics is not None and side.statistics.origin is not None:
            origin = origin or network.origin()
            probed = network.with_probe(origin, side.statistics.origin.probe_shape)
            side.statistics.check_origin(probed, side.name)


def _input_notes(side: _Side, origin: Origin) -> list[str]:
    if side.images is not None:
        return _skipped_note(side.images)
    if side.statistics is not None and side.statistics.origin is None:
        return [f"{unknown_origin_caution(side.name, origin)}."]
    return []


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
            notes.append(f"{caution[0].upper()}{caution[1:]}.")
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
    reference = Gaussian(rows[:size], "") if "fid" in wanted else None
    controls = {}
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
    count = min(_EXAMPLES, len(ranked) // 2)
    among = f"of {len(ranked)} generated images"
    return {
        f"Best {among}: nearest to a real one in features": ranked[:count],
        f"Worst {among}: farthest from any real one": ranked[::-1][:count],
    }
