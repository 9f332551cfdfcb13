import keras
import numpy as np
import pytest

import tfseqgen as tsg


def test_scores_join_the_logs_and_the_real_images_are_read_once():
    real, seen = np.random.default_rng(0).uniform(0, 1, (40, 6, 6, 3)), []
    shades = iter([0.5, 1.0, np.nan])

    def colours(images):
        seen.append(len(images))
        return images.mean(axis=(1, 2))

    scores = tsg.callbacks.ImageScores(
        real,
        lambda: real * next(shades),
        metrics=["fid", "kid", "is"],
        value_range=(0, 1),
        every=2,
        extractor=colours,
    )
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile(loss="mse")
    with pytest.warns(tsg.InputWarning, match="epoch 4 was not scored.*NaN"):
        logs = model.fit(
            np.ones((2, 1)), np.ones(2), epochs=4, callbacks=[scores], verbose=0
        ).history
    features = 255 * real.mean(axis=(1, 2))
    expected = [tsg.metrics.frechet_distance(features, features / 2), 0, 0, 0]
    assert logs["fid"] == pytest.approx(expected, rel=1e-5, abs=1e-6)
    assert len(logs["kid"]) == len(logs["is"]) == 4
    assert sum(seen) == 3 * 40
