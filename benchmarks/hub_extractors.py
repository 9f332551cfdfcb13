"""timm's InceptionV3 and DINOv2, with their trained weights, against the peers."""

import time

import cifar
import harness
import numpy as np
import tensorflow as tf

import tfseqgen as tsg
from tfseqgen.images.options import HUB_EXTRACTORS


def centre(photograph: tf.Tensor) -> tf.Tensor:
    """As ImageNet's accuracy is measured. FID and the Inception Score take the whole image."""
    side = round(0.875 * min(photograph.shape[1:3]))
    return tf.image.resize_with_crop_or_pad(photograph, side, side)


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--count", type=int, default=300, help="images in each scored set")
    arguments = parser.parse_args()
    inception, dinov2 = map(tsg.images.load_extractor, HUB_EXTRACTORS)
    paths = sorted((arguments.data / "images" / "imagenet40").glob("*.JPEG"))
    photographs = [tf.constant(tsg.images.read_image(path)[None], tf.float32) for path in paths]
    for_inception, for_dinov2 = (
        tf.concat([network.resize(each) for each in photographs], 0)
        for network in (inception, dinov2)
    )
    images = cifar.load(arguments.data)[0]
    real, generated = images[: arguments.count], cifar.with_noise(images[-arguments.count :], 8)
    arguments.work.mkdir(parents=True, exist_ok=True)
    inputs = {"for_inception": for_inception, "for_dinov2": for_dinov2}
    np.savez(arguments.work / "hub-inputs.npz", real=real, generated=generated, **inputs)
    theirs = harness.peer(arguments.peers, "hub_features.py", arguments.work)

    features, probabilities = inception.extract(for_inception)
    ours = {"inception": features, "dinov2": dinov2.extract(for_dinov2).features}
    times = []
    for _ in range(3):  # The peer too gets its best of three.
        start = time.perf_counter()
        dinov2.extract(for_dinov2)
        times.append(time.perf_counter() - start)
    print(
        f"DINOv2: {len(paths) / min(times):.1f} images a second, "
        f"{theirs['dinov2_seconds'] / min(times):.2f} times as fast as Transformers"
    )
    for name, expected in np.load(arguments.work / "hub-features.npz").items():
        print(f"{name}: features differ by at most {np.max(np.abs(ours[name] - expected)):.1e}")
    cropped = tf.concat([inception.resize(centre(each)) for each in photographs], 0)
    for way, found in {"whole": probabilities, "cropped": inception.extract(cropped)[1]}.items():
        guesses = [theirs["classes"][index] for index in np.argmax(found, axis=1)]
        right = sum(path.name.startswith(x) for path, x in zip(paths, guesses, strict=True))
        print(f"{right} of {len(paths)} photographs are classified rightly, {way}")

    result = tsg.evaluation.compare_images(real, generated, extractor=inception)
    for name, expected in theirs["scores"].items():
        value = result[name].value
        print(
            f"{name}: {value:.7g} and {expected:.7g}, which differ by {abs(value - expected):.1e}"
        )


if __name__ == "__main__":
    main()
