"""Reading images, and the networks that turn them into features."""

from tfseqgen.images.choosing import load_extractor
from tfseqgen.images.extractor import Extractor
from tfseqgen.images.reading import read_image

__all__ = ["Extractor", "load_extractor", "read_image"]
