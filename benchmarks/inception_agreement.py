"""Holds both InceptionV3s to their references. With --published, on the real weights.

The 2015 network meets torch-fidelity, and the default path meets Keras's own model. It needs no
data: the images are seeded patterns.
"""

import argparse
from pathlib import Path

import harness
import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import tfseqgen as tsg
from tfseqgen.images import inception_weights


def patterns(folder: Path, count: int, cells: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(cells)
    for number in range(count):
        coarse = Image.fromarray(generator.integers(0, 256, (cells, cells, 3), np.uint8))
        coarse.resize((80, 60), Image.Resampling.BICUBIC).save(folder / f"{number:05}.png")
    return folder


def check(name: str, ours: object, theirs: object, tolerance: float) -> bool:
    error = np.max(np.abs(np.subtract(ours, theirs))) / np.max(np.abs(theirs))
    values = f"{ours:.7g} and {theirs:.7g}, " if np.ndim(ours) == 0 else ""
    print(f"{name}: {values}relative difference {error:.1e} (at most {tolerance:.0e})")
    return bool(error <= tolerance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", action="store_true", help="download both sets of weights")
    parser.add_argument("--weights-2015", type=Path, metavar="FILE", help="or give them")
    parser.add_argument("--weights-keras", type=Path, metavar="FILE")
    parser.add_argument("--peers", default=harness.PEERS_PYTHON)
    parser.add_argument("--work", type=Path, default=Path("outputs"))
    arguments = parser.parse_args()
    real, generated = (patterns(arguments.work / f"patterns-{x}", 50, x) for x in (4, 9))
    pixels = tf.constant(
        [tsg.images.read_image(x) for x in sorted(real.iterdir())[:16]], tf.float32
    )

    weights = arguments.weights_2015
    if weights is None and arguments.published:
        weights = inception_weights.download_2015()
    elif weights is None:
        print("The 2015 network has seeded weights.")
        harness.peer(
            arguments.peers, "seeded_inception.py", weights := arguments.work / "seeded.pth", real
        )
    job = "torch-fidelity with features"
    theirs = harness.peer(arguments.peers, "image_scores.py", job, weights, real, generated, 8)
    network = tsg.images.load_extractor("2015", weights=weights)
    ours = tsg.evaluation.compare_images(real, generated, extractor=network, metrics=["fid", "is"])
    passed = [
        check("2015 features", network(pixels).features, theirs["features"], 1e-4),
        check("2015 IS", ours["is"].value, theirs["is"], 1e-3),
        check("2015 FID", ours["fid"].value, theirs["fid"], 1e-4),
    ]

    if arguments.published or arguments.weights_keras:
        found = tsg.images.load_extractor("keras", weights=arguments.weights_keras)(pixels)
        model = keras.applications.InceptionV3(weights=str(arguments.weights_keras or "imagenet"))
        both = keras.Model(model.input, [model.get_layer("avg_pool").output, model.output])
        resized = tf.image.resize(pixels, (299, 299))
        features, probabilities = both(keras.applications.inception_v3.preprocess_input(resized))
        passed.append(check("Keras features", found.features, features.numpy(), 1e-4))
        passed.append(check("Keras predictions", found.probabilities, probabilities.numpy(), 1e-3))
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
