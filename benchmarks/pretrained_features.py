"""Do the metrics answer to damage? CIFAR-10 through timm's ImageNet ResNet-18, as a callable."""

import json
from pathlib import Path

import cifar
import harness
import keras
import numpy as np
import scipy.ndimage
import tensorflow as tf

import tfseqgen as tsg

WEIGHTS = "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors"
COUNT = 800


def read_safetensors(path: str) -> dict[str, np.ndarray]:
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], "<f4").reshape(
            entry["shape"]
        )
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def resnet(state: dict[str, np.ndarray]) -> tsg.images.Extractor:
    def conv(maps: tf.Tensor, name: str, norm: str, stride: int = 1) -> tf.Tensor:
        kernel = state[f"{name}.weight"].transpose(2, 3, 1, 0)
        scale = state[f"{norm}.weight"] / np.sqrt(state[f"{norm}.running_var"] + 1e-5)
        margins = [[0, 0], *[[len(kernel) // 2] * 2] * 2, [0, 0]]
        maps = tf.nn.conv2d(tf.pad(maps, margins), kernel * scale, stride, "VALID")
        return maps + (state[f"{norm}.bias"] - state[f"{norm}.running_mean"] * scale)

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3])])
    def network(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        maps = tf.nn.relu(
            conv((images - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], "conv1", "bn1", 2)
        )
        maps = tf.nn.max_pool2d(tf.pad(maps, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
        for block in (f"layer{layer}.{number}" for layer in range(1, 5) for number in range(2)):
            shrinks = f"{block}.downsample.0.weight" in state
            inner = tf.nn.relu(conv(maps, f"{block}.conv1", f"{block}.bn1", 1 + shrinks))
            if shrinks:
                maps = conv(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            maps = tf.nn.relu(maps + conv(inner, f"{block}.conv2", f"{block}.bn2"))
        features = tf.reduce_mean(maps, axis=[1, 2])
        return features, features @ state["fc.weight"].T + state["fc.bias"]

    return tsg.images.Extractor(network, image_size=(96, 96), input_range=(0, 1), name="ResNet-18")


def main() -> None:
    images, labels = cifar.load(harness.parser(__doc__).parse_args().data)
    extractor = resnet(read_safetensors(keras.utils.get_file("resnet18.safetensors", WEIGHTS)))

    def extract(pixels: np.ndarray) -> list[np.ndarray]:
        batches = np.array_split(np.clip(pixels, 0, 255).astype(np.float32), len(pixels) // 32)
        return [
            *map(np.concatenate, zip(*(extractor(tf.constant(x)) for x in batches), strict=True))
        ]

    real, others, labels = extract(images[:COUNT])[0], images[COUNT:], labels[COUNT:]
    size = np.count_nonzero(labels < 2)
    clean, noise = (
        others[:size].astype(np.float32),
        np.random.default_rng(0).normal(size=others[:size].shape),
    )
    sets = {"other real images": clean}
    sets.update({f"noise of {x}": clean + x * noise for x in (5, 15, 40)})
    sets.update(
        {f"blur of {x}": scipy.ndimage.gaussian_filter(clean, (0, x, x, 0)) for x in (0.5, 1, 2)}
    )
    sets.update({f"{x} classes of 10": others[labels < x][:size] for x in (6, 4, 2)})
    print(f"{COUNT} real images against {size}\n| Set | FID | KID | IS | Precision | Recall |")
    for name, pixels in sets.items():
        features, probabilities = extract(pixels)
        scores = [
            tsg.metrics.frechet_distance(real, features),
            tsg.metrics.kernel_distance(real, features).mean,
            tsg.metrics.inception_score(probabilities).mean,
            *tsg.metrics.precision_recall(real, features),
        ]
        print(f"| {name} |", " | ".join(f"{score:.3g}" for score in scores), "|", flush=True)


if __name__ == "__main__":
    main()
