"""Image files, as cameras and editors save them."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike

ValueRange = tuple[float, float]
BACKGROUND = 128  # Mid-grey, on which both black and white shapes show.
MAX_PIXELS = 85_000_000  # Just under the size at which Pillow starts to warn.
SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
}
_SIXTEEN_BITS = (0, 2**16 - 1)
_FOURTEEN_BITS = 2**14
# Not every format that Pillow knows: some of them start other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")


class Inspection(NamedTuple):
    is_transparent: bool
    deep_span: ValueRange | None  # The darkest and brightest, of pixels with over 8 bits.


def read_image(path: PathLike, value_range: ValueRange | None = None) -> np.ndarray:
    """Read upright RGB pixels, uint8 [height, width, 3], with any transparency on mid-grey.

    `value_range` is that of grey pixels with over 8 bits, by default 0 to 65535.
    """
    with _opened(path) as image:
        return rgb_pixels(image, str(path), value_range)


def rgb_pixels(image: Image.Image, name: str, value_range: ValueRange | None = None) -> np.ndarray:
    if 0 in image.size:
        raise InputError(f"{name}: has no pixels: it is {image.width} by {image.height}")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Deep grey, which `convert` would clip, not scale.
        return np.repeat(_as_bytes(np.asarray(image), name, value_range)[..., None], 3, axis=2)
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, (BACKGROUND,) * 3)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return np.asarray(image.convert("RGB"))


def inspect_image(path: PathLike) -> Inspection:
    """Check that `read_image` will succeed, by decoding at the lowest scale that there is."""
    with _opened(path) as image:
        image.draft(None, (1, 1))
        image.load()
        if image.mode.startswith("I"):
            grey = np.asarray(image)
            return Inspection(False, (int(grey.min()), int(grey.max())))
        if not image.has_transparency_data:
            return Inspection(False, None)
        opacity = np.asarray(image.convert("RGBA").getchannel("A"))
        return Inspection(bool(opacity.min() < 255), None)


def deep_range(name: str, spans: list[ValueRange], stated: ValueRange | None) -> ValueRange:
    """Choose the range of a set's deep pixels. A file does not say how many bits are in use."""
    darkest, brightest = np.min(spans), np.max(spans)
    if stated is not None and stated[0] <= darkest and brightest <= stated[1]:
        return stated
    if darkest >= 0 and brightest <= _SIXTEEN_BITS[1] and not 0 < brightest < _FOURTEEN_BITS:
        return _SIXTEEN_BITS
    raise InputError(
        f"{name}: its images of over 8 bits have pixels from {darkest} to {brightest}. State their "
        "range (value_range=, or --value-range LOW HIGH), such as 0 to 4095 for 12 bits"
    )


def list_images(folder: PathLike) -> tuple[list[Path], list[Path]]:
    """List the images in and below a folder, and the other files. Hidden files are not images."""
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


def _as_bytes(grey: np.ndarray, name: str, value_range: ValueRange | None) -> np.ndarray:
    low, high = value_range or _SIXTEEN_BITS
    span = f"{name}: has pixels from {grey.min()} to {grey.max()}"
    if grey.min() < low or grey.max() > high:
        raise InputError(f"{span}, outside {low:g} to {high:g}; state their value_range")
    if value_range is None and 0 < grey.max() < _FOURTEEN_BITS:
        message = f"{span}, which is nearly black in 16 bits; read it with its value_range"
        warnings.warn(message, InputWarning, stacklevel=4)
    return np.round((grey - float(low)) * (255 / (high - low))).astype(np.uint8)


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
