"""The CIFAR-10 sample, as arrays or as folders of PNG files."""

from pathlib import Path

import numpy as np
from PIL import Image


def load(data: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data / "images" / "cifar10_4k.npz") as arrays:
        return arrays["images"], arrays["labels"]


def folders(data: Path, work: Path, count: int) -> list[Path]:
    """Two folders of `count` images: clean ones, and others with noise added."""
    images = load(data)[0]
    noise = np.random.default_rng(0).normal(0, 20, images[:count].shape)
    sets = {"real": images[:count], "noisy": np.clip(images[-count:] + noise, 0, 255)}
    paths = [work / f"cifar-{name}-{count}" for name in sets]
    for path, pixels in zip(paths, sets.values(), strict=True):
        path.mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(pixels.astype(np.uint8)):
            Image.fromarray(image).save(path / f"{number:05}.png")
    return paths
