"""Image files, as cameras and editors save them."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

MAX_PIXELS = 85_000_000  # Just under the size at which Pillow starts to warn.
SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}
# Not every format that Pillow knows: some of them start other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")


def read_image(path: PathLike) -> np.ndarray:
    """Upright RGB pixels, uint8 [height, width, 3]. Transparency is dropped, not blended."""
    with _opened(path) as image:
        return rgb_pixels(image, str(path))


def rgb_pixels(image: Image.Image, name: str) -> np.ndarray:
    if 0 in image.size:
        raise InputError(f"{name}: has no pixels: it is {image.width} by {image.height}")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip, not scale.
        grey = np.asarray(image)
        if grey.min() < 0 or grey.max() > 65535:
            raise InputError(f"{name}: has 32-bit pixels of unknown range; use an array")
        return np.repeat(np.round(grey / 257).astype(np.uint8)[..., None], 3, axis=2)
    if image.mode == "P":
        image = image.convert("RGBA")
    return np.asarray(image.convert("RGB"))


def check_image(path: PathLike) -> None:
    """Raise now if `read_image` would fail later, decoding at the lowest scale that there is."""
    with _opened(path) as image:
        image.draft(None, (1, 1))
        image.load()


def list_images(folder: PathLike) -> tuple[list[Path], list[Path]]:
    """The images in a folder and below it, and the other files. Hidden files are never images."""
    images: list[Path] = []
    others: list[Path] = []
    seen = set()

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read: {error.strerror}") from error

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # A link back to a folder already read.
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if path.suffix.lower() in SUFFIXES and not is_hidden:
                images.append(path)
            else:
                others.append(path)
    return images, others


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    too_large = f"{path}: has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=_FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            if image.mode == "F":
                raise InputError(
                    f"{path}: has floating-point pixels of unknown range; use an array"
                )
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(too_large) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not an image, or a damaged one") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot read the image: {cause}") from error
