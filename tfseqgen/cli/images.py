"""Score generated images against real ones: FID, IS, KID, precision, recall and their relatives."""

import argparse
from typing import Any

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError
from tfseqgen.images.options import HUB_EXTRACTORS, METRICS, SAMPLE_SIZE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("real", metavar="REAL", help="a folder, a .npz or .npy of images, or saved statistics")
    add(
        "generated",
        metavar="GENERATED",
        nargs="?",
        help="the same; optional with --save-statistics",
    )
    add("--train", metavar="IMAGES", help="the generator's training set, to check for copies of")
    help_ = f"any of {', '.join(METRICS)} (default: all that apply, but fd_infinity)"
    add("--metrics", nargs="+", type=str.lower, choices=METRICS, metavar="NAME", help=help_)
    add(
        "--extractor",
        default="keras",
        metavar="NETWORK",
        help=f"keras (default), 2015 (the papers'), {', '.join(HUB_EXTRACTORS)}, or a .keras file",
    )
    add("--weights", metavar="FILE", help="of the extractor (default: download them)")
    pair: dict[str, Any] = {"nargs": 2, "type": float, "metavar": ("LOW", "HIGH")}
    add("--value-range", help="of pixels that are not uint8", **pair)
    add("--real-range", help="of the real and training pixels, if they have another", **pair)
    help_ = "the most images of each set for all but FID and IS (%(default)s)"
    add("--sample-size", type=kinds.count, default=SAMPLE_SIZE, metavar="N", help=help_)
    add("--save-statistics", metavar="FILE.npz", help="of REAL, to give in its place next time")
    add("--report", metavar="FILE.html")
    add("--seed", type=kinds.seed, default=0)


def run(arguments: argparse.Namespace) -> None:
    if arguments.generated is None:
        _save_statistics(arguments)
        return

    from tfseqgen.images.evaluation import compare_images
    from tfseqgen.results.report import check_report_path, write_report

    if arguments.report is not None:
        check_report_path(arguments.report)
    names = ("metrics", "extractor", "weights", "value_range", "real_range", "sample_size", "seed")
    settings = kinds.given(arguments, *names, "train", "save_statistics")
    result = compare_images(arguments.real, arguments.generated, **settings)
    kinds.print_result(arguments, result.to_dict(), str(result))
    if arguments.report is not None:
        write_report(result, arguments.report)


def _save_statistics(arguments: argparse.Namespace) -> None:
    path = arguments.save_statistics
    if path is None or arguments.report is not None or arguments.train is not None:
        raise InputError("give GENERATED as well, or --save-statistics alone")

    from tfseqgen.images.evaluation import image_statistics
    from tfseqgen.results.statistics import check_statistics_path

    check_statistics_path(path)
    statistics = image_statistics(
        arguments.real,
        value_range=arguments.real_range or arguments.value_range,
        **kinds.given(arguments, "extractor", "weights"),
    )
    statistics.save(path)
    result = {"statistics": path, "images": statistics.count, "extractor": str(statistics.origin)}
    kinds.print_result(
        arguments, result, f"Saved the statistics of {statistics.count} images to {path}."
    )
