"""Bytes of small files are flipped in turn. TFSEQGEN_EVERY_BIT=1 flips far more, for minutes."""

import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tfseqgen import InputError, metrics
from tfseqgen.images import Extractor
from tfseqgen.images.evaluation import compare_images
from tfseqgen.images.sources import ImageSet
from tfseqgen.results.statistics import Origin, Statistics, check_statistics_path, holds_statistics

EVERY_BIT = "TFSEQGEN_EVERY_BIT" in os.environ
MASKS = [1, 2, 4, 8, 16, 32, 64, 128, 255] if EVERY_BIT else [65]
RANDOM = np.random.default_rng(0)
# zipfile reads 4 KB at once, so it finds any damage to a smaller array with the first byte.
IMAGES = RANDOM.integers(0, 256, (70, 6, 4, 3), np.uint8)
FEATURES = RANDOM.normal(size=(40, 24))
SAVERS = [np.savez, np.savez_compressed]


def colours(images):
    return images.mean(axis=(1, 2))


def flips(path, places=None):
    """Damage the file in another way for each step: by default in and around its zip records."""
    data = path.read_bytes()
    if places is None:
        starts = [place for place in range(len(data)) if data.startswith(b"PK", place)]
        places = {place for start in starts for place in range(start - 4, start + 200)}
    with path.open("r+b", buffering=0) as stream:
        for place in sorted(set(places) & set(range(len(data)))):
            for mask in MASKS:
                stream.seek(0)
                stream.write(data[:place] + bytes([data[place] ^ mask]) + data[place + 1 :])
                yield place, mask


def unless_refused(function, path):
    try:
        return function(path)
    except InputError as error:
        name, *_, cause = str(error).split(": ")
        assert name == str(path)
        assert cause.strip()
        return None


def pixels(path):
    return np.concatenate(list(ImageSet(path, "the images", (0, 255)).batches()))


@pytest.mark.parametrize("save", SAVERS)
def test_damaged_statistics_are_refused_or_unchanged(tmp_path, save):
    path = tmp_path / "statistics.npz"
    whole = Statistics(FEATURES.mean(axis=0), np.cov(FEATURES.T), 40, Origin("a", "b", "c"))
    whole.save(path)
    with np.load(path) as stored:
        arrays = dict(stored)
    save(path, **arrays)
    for flip in flips(path):
        holds = unless_refused(holds_statistics, path)
        unless_refused(check_statistics_path, path)
        if (found := unless_refused(Statistics.load, path)) is not None:
            assert holds, flip
            assert (found.count, found.origin) == (whole.count, whole.origin), flip
            assert np.array_equal(found.mean, whole.mean), flip
            assert np.array_equal(found.covariance, whole.covariance), flip


@pytest.mark.parametrize("save", SAVERS)
def test_a_damaged_archive_of_images_is_refused_at_once_or_unchanged(tmp_path, save):
    path = tmp_path / "images.npz"
    save(path, masks=IMAGES[:2, ..., 0], images=IMAGES)
    for flip in flips(path):
        if unless_refused(lambda path: ImageSet(path, "the images", None), path) is not None:
            assert np.array_equal(pixels(path), IMAGES), flip


def test_a_damaged_header_of_a_lone_array_is_refused_or_unchanged(tmp_path):
    path = tmp_path / "images.npy"
    np.save(path, IMAGES)
    for flip in flips(path, range(128)):
        if (found := unless_refused(pixels, path)) is not None:
            assert np.array_equal(found, IMAGES), flip


def test_a_comparison_names_the_damaged_file_before_it_runs_the_extractor(tmp_path):
    path = tmp_path / "images.npz"
    np.savez(path, images=IMAGES)
    last_pixel = path.read_bytes().rindex(b"PK\x01\x02") - 1
    for _ in flips(path, [last_pixel]):
        with pytest.raises(InputError, match=r"images\.npz: .*damaged.*CRC"):
            compare_images(IMAGES, path, extractor=lambda _: pytest.fail("the extractor ran"))


@pytest.mark.parametrize("dtype", [">f4", ">u2", np.longdouble])
def test_any_byte_order_and_precision_is_read(tmp_path, dtype):
    np.save(tmp_path / "images.npy", IMAGES.astype(dtype))
    np.testing.assert_array_equal(pixels(tmp_path / "images.npy"), IMAGES)


@pytest.mark.parametrize("shape", [(4, 0, 5, 3), (4, 5, 0, 1), (4, 3, 0, 5), (4, 0, 5), (4, 5, 0)])
def test_images_without_pixels_are_refused_in_every_container(tmp_path, shape):
    empty = np.zeros(shape, np.uint8)
    np.save(tmp_path / "empty.npy", empty)
    np.savez(tmp_path / "empty.npz", empty)
    for name in ("empty.npy", "empty.npz"):
        with pytest.raises(InputError, match=f"{name}: .*no pixels"):
            compare_images(tmp_path / name, IMAGES, extractor=colours)
    dataset = tf.data.Dataset.from_tensor_slices(empty)
    for source in (empty, tf.constant(empty), list(empty), dataset, dataset.batch(2)):
        with pytest.raises(InputError, match=r"the real images: .*no pixels"):
            compare_images(source, IMAGES / 255, extractor=colours, value_range=(0, 1))


def test_a_picture_without_pixels_is_refused(tmp_path):
    with pytest.raises(InputError, match="no pixels"):
        compare_images([Image.new("I;16", (0, 4))] * 2, IMAGES, extractor=colours)
    (tmp_path / "empty.ppm").write_bytes(b"P6 4 0 255\n")
    with pytest.raises(InputError, match=r"empty\.ppm: not an image"):
        compare_images(tmp_path, IMAGES, extractor=colours)


@pytest.mark.parametrize(
    "kind",
    [metrics.FrechetInceptionDistance, metrics.KernelInceptionDistance, metrics.InceptionScore],
)
def test_a_metric_refuses_images_without_pixels(kind):
    metric = kind(extractor=Extractor(keras.layers.GlobalAveragePooling2D(), image_size=(2, 2)))
    empty = tf.zeros((4, 0, 5, 3), tf.uint8)
    for update in (metric.update_state, tf.function(metric.update_state, autograph=False)):
        with pytest.raises(InputError, match="no pixels"):
            update(empty, empty)
    assert not metric.counts.numpy().any()


def test_a_graph_for_any_size_refuses_images_without_pixels_but_takes_an_empty_batch():
    metric = metrics.KernelInceptionDistance(extractor=lambda images: images.sum(axis=(1, 2)))
    any_size = tf.TensorSpec([None, None, None, 3], tf.uint8)
    update = tf.function(lambda images: metric.update_state(images), [any_size], autograph=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="no pixels"):
        update(tf.zeros((4, 0, 5, 3), tf.uint8))
    update(tf.zeros((0, 0, 0, 3), tf.uint8))  # What a replica gets of a short last batch.
    update(IMAGES)
    assert metric.counts.numpy().tolist() == [70, 0]
