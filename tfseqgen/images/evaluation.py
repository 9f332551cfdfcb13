"""Generated images against real ones."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError, InputWarning, require_count
from tfseqgen.images import galleries
from tfseqgen.images.choosing import load_extractor
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.memorisation import Memorisation
from tfseqgen.images.options import EXTRACTOR, SAMPLE_SIZE
from tfseqgen.images.pixels import ValueRange, check_value_range
from tfseqgen.images.scores import Samples, control_scores, fewest_sampled, whole_set_scores
from tfseqgen.images.sides import (
    TRAINING_SET_METRICS,
    Side,
    can_score,
    choose_metrics,
    named_metrics,
)
from tfseqgen.images.sources import ImageSet, real_image_set
from tfseqgen.images.survey import Survey, survey
from tfseqgen.images.verdict import HELD_OUT, LABELS, judged
from tfseqgen.results.frechet import require_samples
from tfseqgen.results.resampling import Resampler, too_few_notes
from tfseqgen.results.result import Result
from tfseqgen.results.statistics import Origin, Statistics, check_statistics_path
from tfseqgen.storage import PathLike


def compare_images(
    real: Any,
    generated: Any,
    *,
    train: Any = None,
    metrics: Sequence[str] | None = None,
    extractor: Any = EXTRACTOR,
    weights: PathLike | None = None,
    batch_size: int | None = None,
    value_range: ValueRange | None = None,
    real_range: ValueRange | None = None,
    sample_size: int = SAMPLE_SIZE,
    save_statistics: PathLike | None = None,
    seed: int = DEFAULT_SEED,
) -> Result:
    """Score generated images, with one pass of the extractor over each set.

    Near copies are sought in the features and in 16 by 16 pixels, among 11 training images or more.
    A real image that is in the training set is measured without itself. If one set's folder lies
    inside the other's, its images are left out of the outer set.

    Args:
        real, generated: a folder, a `.npz` or `.npy` file, an array, a `tf.data.Dataset`, or
            `metrics.Statistics` or their file.
        train: the generator's training images. They add "memorisation" and "train_distance".
        metrics: any of "fid", "fd_infinity", "is", "kid", "precision", "recall", "density" and
            "coverage". By default, all that the inputs and the extractor allow, but "fd_infinity".
        extractor, weights, batch_size: see `images.load_extractor`.
        value_range: of arrays' pixels. Only uint8 arrays may go without.
        real_range: of the real and the training arrays, if theirs is another.
        sample_size: FID and IS use every image. The other metrics, FID's confidence interval and
            the controls use a random sample of at most this many real and generated ones.
        save_statistics: a `.npz` file to write the real set's statistics to.
        seed: picks the samples.
    """
    require_count("sample_size", sample_size, minimum=8)
    if save_statistics is not None:
        check_statistics_path(save_statistics)
    value_range = check_value_range(value_range)
    named = named_metrics(metrics)
    only_fid = named == ["fid"] and train is None

    def real_images(source: Any = real, name: str = "the real images") -> ImageSet:
        return real_image_set(source, real_range, value_range, name, other_sets=[generated])

    def generated_images() -> ImageSet:
        return ImageSet(generated, "the generated images", value_range, other_sets=[real, train])

    real_side = Side.open(real, real_images, only_fid=only_fid)
    generated_side = Side.open(generated, generated_images, only_fid=only_fid)
    sides = (real_side, generated_side)
    train_set = None if train is None else real_images(train, "the training images")
    wanted = choose_metrics(named, real_side, generated_side, train_set)
    network = load_extractor(extractor, weights=weights, batch_size=batch_size)
    _check_extractor(network, sides, named or [], sample_size)

    def survey_of(side: Side, seed: int, with_statistics: bool) -> Survey:
        if side.images is None:
            return Survey(side.statistics.count if side.statistics else None, side.statistics)
        surveyed = survey(
            side.images,
            network,
            sample_size=sample_size,
            seed=seed,
            with_statistics=with_statistics and side.statistics is None,
            with_probabilities="is" in wanted,
            features_as_logits=named is not None,
            with_sketches=train is not None,
        )
        return dataclasses.replace(surveyed, statistics=side.statistics or surveyed.statistics)

    real_survey = survey_of(real_side, seed, "fid" in wanted or save_statistics is not None)
    generated_survey = survey_of(generated_side, seed + 1, "fid" in wanted)
    origin = network.origin()  # Not sooner: a Keras model may make its weights on the first batch.
    if save_statistics is not None:
        statistics = real_side.statistics or _with_origin(real_survey, network.with_probe(origin))
        statistics.save(save_statistics)
    if named is None:
        wanted = [name for name in wanted if can_score(name, real_survey, generated_survey)]

    notes = [*network.notes, *real_side.notes(origin), *generated_side.notes(origin)]
    settings = {
        "extractor": str(origin),
        "real_images": real_survey.count or "unknown",
        "generated_images": generated_survey.count or "unknown",
        "skipped_files": sum(len(side.images.skipped) for side in sides if side.images),
    }
    if max(real_survey.count or 0, generated_survey.count or 0) > sample_size:
        settings["sample_size"] = sample_size
    result = Result(
        {"generated": {}}, {}, settings, notes, {}, labels=LABELS, title="Scores of images"
    )
    sizes = _add_scores(result, real_survey, generated_survey, wanted, seed)
    copying = None
    if train_set is not None:
        check = Memorisation(train_set, network, generated_survey, real_survey)
        notes += train_set.notes()
        _add_memorisation(result, check, generated_survey, seed)
        sizes[HELD_OUT], copying = fewest_sampled(real_survey), check.finding()
    verdict, headline = judged(result, sizes, named=named, copying=copying)
    return dataclasses.replace(result, verdict=verdict, headline=headline)


def image_statistics(
    images: Any,
    *,
    extractor: Any = EXTRACTOR,
    weights: PathLike | None = None,
    batch_size: int | None = None,
    value_range: ValueRange | None = None,
) -> Statistics:
    """Compute what FID needs of a set of images, to save and use in its place."""
    image_set = ImageSet(images, "the images", check_value_range(value_range))
    network = load_extractor(extractor, weights=weights, batch_size=batch_size)
    for message in image_set.notes():
        warnings.warn(message, InputWarning, stacklevel=2)
    surveyed = survey(image_set, network, sample_size=0, with_statistics=True)
    return _with_origin(surveyed, network.with_probe(network.origin()))


def _with_origin(surveyed: Survey, origin: Origin) -> Statistics:
    assert surveyed.statistics is not None
    return dataclasses.replace(surveyed.statistics, origin=origin)


def _check_extractor(
    network: Extractor, sides: Sequence[Side], named: list[str], sample_size: int
) -> None:
    for side in sides:
        side.check_origin(network)
    if "is" in named:
        network.require_classes()
    if "fd_infinity" in named and network.width is not None:
        counts = [side.images.count or sample_size for side in sides if side.images]
        require_samples(min(sample_size, *counts), network.width)


def _add_scores(
    result: Result, real: Survey, generated: Survey, wanted: list[str], seed: int
) -> dict[str, int]:
    """Add the scores and the baselines, and return the number of images behind each baseline."""
    scores = whole_set_scores(real, generated, wanted, result.notes, seed)
    result.examples.update(galleries.best_and_worst(real, generated, seed))
    if real.features is not None and generated.features is not None:
        samples = Samples(real.features, generated.features, wanted, seed)
        scores |= samples.scores
        result.examples.update(galleries.uncovered(real, samples.uncovered))
    if missing := [name for name in wanted if name not in (*scores, *TRAINING_SET_METRICS)]:
        raise InputError(f"there are too few images for {missing[0]}")
    result.systems["generated"].update({name: scores[name] for name in wanted if name in scores})
    controls, sizes = control_scores(real, generated, wanted, seed)
    result.controls.update(controls)
    if real.features is None or len(real.features) < 4:
        result.notes.append(
            "There is no baseline: it needs four or more real images, not statistics."
        )
    result.notes.extend(too_few_notes(fewest_sampled(real, generated), "images"))
    return sizes


def _add_memorisation(result: Result, check: Memorisation, generated: Survey, seed: int) -> None:
    resampler = Resampler(seed=seed)
    result.settings["training_images"] = check.count
    result.systems["generated"].update(check.generated.scores(resampler))
    if check.real is not None:
        result.controls[HELD_OUT] = check.real.scores(resampler)
    result.examples.update(galleries.suspects(generated, check))
    if finding := check.finding():
        caution = f"{finding}: FID and its relatives reward such copying"
        warnings.warn(caution, InputWarning, stacklevel=3)
        result.notes.append(f"{caution}.")
