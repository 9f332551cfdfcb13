"""The CIFAR-10 sample, as arrays or as folders of PNG files."""

from pathlib import Path

import numpy as np
from PIL import Image


def load(data: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(data / "images" / "cifar10_4k.npz") as arrays:
        return arrays["images"], arrays["labels"]


def with_noise(images: np.ndarray, deviation: float) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, deviation, images.shape)
    return np.clip(images + noise, 0, 255).astype(np.uint8)


def folders(data: Path, work: Path, count: int) -> list[Path]:
    """Two folders of `count` images: clean ones, and others with noise added."""
    images = load(data)[0]
    sets = {"real": images[:count], "noisy": with_noise(images[-count:], 20)}
    paths = [work / f"cifar-{name}-{count}" for name in sets]
    for path, pixels in zip(paths, sets.values(), strict=True):
        path.mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(pixels):
            Image.fromarray(image).save(path / f"{number:05}.png")
    return paths
