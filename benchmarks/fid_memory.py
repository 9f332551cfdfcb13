"""Peak memory of `tfseqgen images` at 5,000 and 50,000 images, with 2,048 cheap features."""

import sys

import cifar
import harness
import keras
import numpy as np

NEIGHBOURS = """
import numpy as np, tfseqgen as tsg
real, generated = np.random.default_rng(0).random((2, 50_000, 2048), np.float32)
print(tsg.metrics.density_coverage(real, generated))
"""


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    images, extractor = cifar.load(arguments.data)[0], arguments.work / "cheap.keras"
    layers = [
        keras.layers.AveragePooling2D(4),
        keras.layers.Flatten(),
        keras.layers.Dense(2048, "relu"),
    ]
    keras.Sequential([keras.Input((32, 32, 3)), *layers]).save(extractor)
    real, generated = arguments.work / "real.npz", arguments.work / "generated.npz"
    np.savez(real, np.resize(images, (5000, 32, 32, 3)))
    for count in (5000, 50_000):
        np.savez(generated, np.resize(images[:, ::-1], (count, 32, 32, 3)))
        run = harness.tfseqgen(
            "images", real, generated, "--extractor", extractor, "--metrics", "fid"
        )
        print(f"{count} images: peak memory {run.peak_megabytes} MB, {run.seconds:.0f} s")
    run = harness.measure(sys.executable, "-c", NEIGHBOURS)
    print(f"neighbours among 50,000 a side: {run.peak_megabytes} MB, {run.seconds:.0f} s")


if __name__ == "__main__":
    main()
