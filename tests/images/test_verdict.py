import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tfseqgen.images.scores import control_scores
from tfseqgen.images.survey import Survey
from tfseqgen.images.verdict import judged
from tfseqgen.results.result import Result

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


def test_a_perfect_generator_is_called_better_or_worse_in_at_most_5_percent_of_runs():
    rng, outcomes = np.random.default_rng(0), []
    for seed in range(200):
        real, generated = (Survey(200, None, features=x) for x in rng.normal(size=(2, 200, 4)))
        controls, sizes = control_scores(real, generated, ["fid"], seed)
        result = Result({"generated": [*controls.values()][1]}, controls, {}, [], {})
        outcomes.append(judged(result, sizes, named=None, copying=None)[0].outcome)
    assert outcomes.count("no_change") >= 190
