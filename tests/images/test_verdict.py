import keras
import numpy as np
import pytest

import tfseqgen as tsg

REAL, OTHERS = np.random.default_rng(0).integers(0, 200, (2, 240, 2, 2, 3), np.uint8)


@pytest.mark.parametrize(
    ("generated", "settings", "opening"),
    [
        (OTHERS, {"metrics": ["fid"]}, "No measurable change: FID"),
        (OTHERS + 50, {"metrics": ["fid"]}, "Worse: FID"),
        (OTHERS + 50, {"metrics": ["coverage", "fid"]}, "Worse: coverage"),
        (OTHERS[:40], {"metrics": ["kid"]}, "Too few examples to tell: KID"),
        (OTHERS, {"metrics": ["fid"], "train": OTHERS}, "Worse: 240 of 240 generated images are"),
    ],
)
@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")
def test_generated_images_are_judged_against_real_ones(generated, settings, opening):
    extractor = keras.Sequential([keras.Input((2, 2, 3)), keras.layers.Flatten()])
    result = tsg.evaluation.compare_images(REAL, generated, extractor=extractor, **settings)
    assert str(result).startswith(opening)
