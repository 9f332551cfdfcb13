import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tfseqgen import InputError, InputWarning, metrics
from tfseqgen.evaluation import compare_images, image_statistics
from tfseqgen.images import Extractor
from tfseqgen.images.survey import Reservoir

RANDOM = np.random.default_rng(0)
REAL, ALIKE, DARK = (RANDOM.integers(0, top, (300, 6, 6, 3), np.uint8) for top in (256, 256, 200))


def colours(images):
    return images.mean(axis=(1, 2)) / 10


def test_one_pass_feeds_every_metric_and_the_control():
    seen = []

    def network(images):
        seen.append(len(images))
        return {"features": colours(images), "logits": colours(images)}

    result = compare_images(REAL, tf.data.Dataset.from_tensor_slices(DARK), extractor=network)
    assert sum(seen) == 600
    assert result.metrics == ["fid", "is", "kid", "precision", "recall", "density", "coverage"]
    features = [colours(images.astype(np.float32)) for images in (REAL, DARK)]
    assert result["fid"].value == pytest.approx(metrics.frechet_distance(*features))
    assert result["kid"].value == pytest.approx(metrics.kernel_distance(*features).mean)
    assert all(
        result[name].low <= result[name].value <= result[name].high for name in result.metrics
    )
    assert result.controls["real against real, 150 each"]["fid"].value < result["fid"].low / 20
    assert (
        json.loads(json.dumps(result.to_dict(), allow_nan=False))["settings"]["real_images"] == 300
    )


def test_the_real_images_that_nothing_covers_are_shown():
    real = np.concatenate([DARK[:150], REAL[:20] // 8 + 220])
    result = compare_images(real, DARK[150:], extractor=colours, metrics=["coverage"])
    [shown] = [found for name, found in result.examples.items() if "nothing covers" in name]
    assert min(example.image.mean() for example in shown) > 200


def test_fd_infinity_is_that_of_the_features():
    result = compare_images(REAL, DARK, extractor=colours, metrics=["fd_infinity"])
    expected = metrics.frechet_infinity(*(colours(x.astype(np.float32)) for x in (REAL, DARK)))
    assert result["fd_infinity"].value == pytest.approx(expected.value)


def test_sets_that_are_alike_are_not_told_apart():
    result = compare_images(REAL, ALIKE, extractor=colours, sample_size=100)
    assert "is" not in result.metrics  # Features alone are no class scores.
    assert result["kid"].low < 0 < result["kid"].high
    assert "real against real, 50 each" in result.controls


def test_the_sample_is_uniform_and_bounded_under_any_batching():
    def sample(batches):
        reservoir, kept = Reservoir(200, seed=0), {}
        for batch in np.array_split(np.arange(10_000), batches):
            for slot, row in reservoir.offer(len(batch)).items():
                kept[slot] = batch[row]
        return sorted(kept.values())

    assert sample(7) == sample(900)
    assert len(set(sample(7))) == 200
    assert np.mean(sample(7)) == pytest.approx(5000, abs=600)


def test_statistics_stand_in_for_their_images(tmp_path):
    direct = compare_images(REAL, DARK, extractor=colours, save_statistics=tmp_path / "real.npz")
    stored = compare_images(tmp_path / "real.npz", DARK, extractor=colours)
    assert stored["fid"].value == direct["fid"].value
    assert (stored.metrics, stored.settings["real_images"]) == (["fid"], 300)
    with pytest.raises(InputError, match="kid needs the images"):
        compare_images(tmp_path / "real.npz", DARK, extractor=colours, metrics=["kid"])


def test_statistics_of_another_extractor_weights_or_resize_are_refused(tmp_path):
    def model():
        layers = [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2)]
        return keras.Sequential([keras.Input((None, None, 3)), *layers])

    network = model()
    ours = Extractor(network)  # Shared, so that it is traced once.
    cases = [
        (ours, [model(), Extractor(network, image_size=(4, 4)), colours]),
        (lambda images: colours(images), [lambda images: 2 * colours(images)]),
    ]
    for maker, others in cases:
        image_statistics(REAL[:20], extractor=maker).save(tmp_path / "real.npz")
        assert compare_images(tmp_path / "real.npz", DARK[:20], extractor=maker)["fid"].value > 0
        for other in others:
            with pytest.raises(InputError, match=r"real\.npz: made by"):
                compare_images(tmp_path / "real.npz", DARK[:20], extractor=other)


def test_a_peers_file_loads_with_a_note(tmp_path):
    np.savez(tmp_path / "peer.npz", mu=colours(REAL).mean(axis=0), sigma=np.cov(colours(REAL).T))
    result = compare_images(tmp_path / "peer.npz", REAL, extractor=colours)
    assert result["fid"].value < 1e-6
    assert "origin is unknown" in result.notes[0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"record": '{"format_version": 2}'}, "format version 2"),
        ({"sigma": np.eye(3)}, "shape"),
        ({"mu": np.array([np.nan, 0])}, "not finite"),
        ({"mu": np.array([0, 0], object)}, "pickled objects"),
    ],
)
def test_a_bad_statistics_file_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **{"mu": np.zeros(2), "sigma": np.eye(2), **arrays})
    with pytest.raises(InputError, match=rf"bad\.npz.*{message}"):
        metrics.Statistics.load(tmp_path / "bad.npz")


def test_statistics_never_replace_images(tmp_path):
    np.savez(tmp_path / "real.npz", images=REAL)
    with pytest.raises(InputError, match="holds something else"):
        compare_images(REAL, DARK, extractor=colours, save_statistics=tmp_path / "real.npz")


def test_two_images_give_finite_scores_and_a_warning():
    with pytest.warns(InputWarning, match="biased"):
        result = compare_images(REAL[:2], DARK[:2], extractor=colours)
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.metrics == ["fid", "kid"]


def test_uint8_real_images_go_with_floats_of_any_range_and_pillow_images_by_colour():
    real = REAL[:20]
    palette = [Image.fromarray(image).quantize() for image in real]  # Few pixels, so it is exact.
    for generated, value_range in (
        (real / 127.5 - 1, (-1, 1)),
        (real / 255, (0, 1)),
        (palette, None),
    ):
        result = compare_images(
            real, generated, extractor=colours, value_range=value_range, metrics=["fid"]
        )
        assert result["fid"].value < 1e-6
