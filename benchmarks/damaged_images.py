"""What each image metric notices, on CIFAR-10. The real images are also the training set."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path

import cifar
import harness
import numpy as np
import scipy.ndimage
import tensorflow as tf
from matplotlib.figure import Figure
from PIL import Image

import tfseqgen as tsg
from tfseqgen.images.options import HUB_EXTRACTORS

REAL, COUNT = 1000, 500
METRICS = {
    "fid": "FID ↓",
    "kid": "KID ↓",
    "is": "Inception\nScore ↑",
    "likelihood": "Kernel-density\nlikelihood ↑",
    "precision": "Precision ↑",
    "recall": "Recall ↑",
    "density": "Density ↑",
    "coverage": "Coverage ↑",
    "memorisation": "Memorisation ↓",
}
Scores = dict[str, dict[float, dict[str, float]]]


def remembering(network: tsg.images.Extractor) -> Callable:
    """The sets share most of their images, so each goes through the network once."""
    known: dict[bytes, tuple] = {}

    def extract(images: np.ndarray) -> tuple[np.ndarray, ...]:
        if new := {x.tobytes(): x for x in images if x.tobytes() not in known}:
            outputs = (each.numpy() for each in network(tf.stack(list(new.values()))))
            known.update(zip(new, zip(*outputs, strict=True), strict=True))
        return tuple(map(np.array, zip(*(known[x.tobytes()] for x in images), strict=True)))

    return extract


def recompressed(image: np.ndarray) -> np.ndarray:
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=60)
    return np.asarray(Image.open(file))


def damaged(real: np.ndarray, others: np.ndarray, labels: np.ndarray) -> dict[str, dict]:
    """For each kind of damage, a set at each level. The first level is none."""
    clean = others[:COUNT]
    copies = np.array([recompressed(image) for image in real[:COUNT]])

    def mixed(images: np.ndarray, percent: int) -> np.ndarray:
        count = COUNT * percent // 100
        return np.concatenate([images[:count], clean[count:]])

    def blurred(deviation: float) -> np.ndarray:
        spread = (0, deviation, deviation, 0)
        return scipy.ndimage.gaussian_filter(clean / 1.0, spread).round().astype(np.uint8)

    return {
        "Blur, in pixels": {x: blurred(x) for x in (0, 0.5, 1, 2)},
        "Noise, in grey levels": {x: cifar.with_noise(clean, x) for x in (0, 5, 15, 40)},
        "Classes dropped, of 10": {x: others[labels >= x][:COUNT] for x in (0, 4, 6, 8)},
        "One image repeated, %": {x: mixed(clean[[0] * COUNT], x) for x in (0, 10, 50, 100)},
        "Copies as JPEG, %": {x: mixed(copies, x) for x in (0, 10, 50, 100)},
        "Number of samples": {x: others[:x] for x in (100, 250, 500, 1000)},
    }


def draw(scores: Scores, path: Path) -> None:
    figure = Figure(figsize=(11, 10), layout="constrained")
    grid = figure.subplots(len(METRICS), len(scores), sharex="col", sharey="row")
    for row, (metric, title) in zip(grid, METRICS.items(), strict=True):
        row[0].set_ylabel(title, fontsize=9)
        for axes, levels in zip(row, scores.values(), strict=True):
            axes.plot(list(levels), [found[metric] for found in levels.values()], "o-", ms=3)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8)
    for axes, damage in zip(grid[0], scores, strict=True):
        axes.set_title(damage.replace(", ", ",\n"), fontsize=10)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--extractor", default=HUB_EXTRACTORS[0])
    parser.add_argument("--only", metavar="DAMAGE", default="", help="how its name starts")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tsg.InputWarning)
    images, labels = cifar.load(arguments.data)
    real, extract = images[:REAL], remembering(tsg.images.load_extractor(arguments.extractor))
    scores: Scores = {}
    for damage, sets in damaged(real, images[REAL:], labels[REAL:]).items():
        for level, generated in sets.items() if damage.startswith(arguments.only) else []:
            result = tsg.evaluation.compare_images(real, generated, train=real, extractor=extract)
            found = {name: result[name].value for name in result.metrics}
            features = (extract(each.astype(np.float32))[0] for each in (real, generated))
            found["likelihood"] = tsg.metrics.kernel_density_likelihood(*features).log_likelihood
            scores.setdefault(damage, {})[level] = found
            cautions = [note for note in result.notes if "near copies" in note]
            print(damage, level, *(f"{x} {found[x]:.4g}" for x in METRICS), *cautions, sep="; ")
    if not arguments.only:
        arguments.work.mkdir(parents=True, exist_ok=True)
        draw(scores, arguments.work / "what-metrics-notice.png")


if __name__ == "__main__":
    main()
