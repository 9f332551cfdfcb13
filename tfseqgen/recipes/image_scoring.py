"""The `images` recipe."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from tfseqgen.errors import SettingError
from tfseqgen.images.options import EXTRACTOR, HUB_EXTRACTORS, METRICS, SAMPLE_SIZE
from tfseqgen.recipes.outputs import Summary, write_report_or_show
from tfseqgen.recipes.settings import (
    Count,
    File,
    Seed,
    Settings,
    Switch,
    argument,
    recipe,
    setting,
    switch,
)
from tfseqgen.recipes.shared_settings import INPUTS, OUTPUTS, seed_setting

if TYPE_CHECKING:
    from tfseqgen.results.result import Result

_METRICS = "Metrics"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImagesSettings(Settings):
    """Score generated images against real ones: FID, IS, KID, precision, recall and relatives."""

    real: Any = argument("REAL", "a folder, a .npz or .npy of images, or saved statistics")
    generated: Any = argument(
        "GENERATED", "the same; leave it out only to save statistics", optional=True
    )
    train: Any = setting(INPUTS, "IMAGES", "the generator's training set, to check for copies of")
    value_range: tuple[float, float] | None = setting(
        INPUTS, "LOW HIGH", "the range of pixels that are not uint8"
    )
    real_range: tuple[float, float] | None = setting(
        INPUTS, "LOW HIGH", "the range of the real and training pixels, if they have another"
    )
    metrics: list[str] | None = setting(
        _METRICS,
        "NAME ...",
        f"any of {', '.join(METRICS)}; the verdict is on the first",
        default="all that apply, but fd_infinity",
    )
    extractor: Any = setting(
        _METRICS,
        "NETWORK",
        f"keras, 2015 (the papers'), {', '.join(HUB_EXTRACTORS)}, or a .keras file",
        default=EXTRACTOR,
    )
    weights: File | None = setting(
        _METRICS, "FILE", "the extractor's weights", default="download them"
    )
    batch_size: Count | None = setting(
        _METRICS, "N", "the images that it takes at a time", default="a few, or 64 on a GPU"
    )
    sample_size: Count | None = setting(
        _METRICS, "N", "the most images of each set, for all but FID and IS", default=SAMPLE_SIZE
    )
    save_statistics: File | None = setting(
        OUTPUTS, "FILE.npz", "save the real images' statistics, to give in their place next time"
    )
    report: File | None = setting(OUTPUTS, "FILE.html", "also write the result as a page")
    details: Switch = switch(OUTPUTS, "print every score, baseline and setting")
    seed: Seed | None = seed_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.generated is None and (not self.save_statistics or self.given("report", "train")):
            raise SettingError("give `generated` as well, or `save_statistics` alone")


@recipe(ImagesSettings)
def images(settings: ImagesSettings) -> "Result | Summary":
    """Score images, and return what `evaluation.compare_images` does.

    With no `generated`, only save the real images' statistics, and return a summary of those.
    """
    if settings.generated is None and settings.save_statistics:
        return _save_statistics(settings, settings.save_statistics)

    from tfseqgen.images.evaluation import compare_images
    from tfseqgen.results.report import check_report_path

    options = settings.given()
    if report := options.pop("report", None):
        check_report_path(report)
    is_brief = not options.pop("details", False)
    result = dataclasses.replace(compare_images(**options), is_brief=is_brief)
    if report:
        write_report_or_show(result, report)
    return result


def _save_statistics(settings: ImagesSettings, path: File) -> Summary:
    from tfseqgen.images.evaluation import image_statistics
    from tfseqgen.results.statistics import check_statistics_path

    check_statistics_path(path)
    statistics = image_statistics(
        settings.real,
        value_range=settings.real_range or settings.value_range,
        **settings.given("extractor", "weights", "batch_size"),
    )
    statistics.save(path)
    count, extractor = statistics.count, str(statistics.origin)
    return Summary(
        f"Saved the statistics of {count} images to {path}.",
        {"statistics": os.fspath(path), "images": count, "extractor": extractor},
    )
