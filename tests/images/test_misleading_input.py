"""Inputs that could give a wrong score with no error."""

import numpy as np
import pytest
from PIL import Image

import tfseqgen as tsg
from tfseqgen.evaluation import compare_images, image_statistics

GREY = np.random.default_rng(0).integers(0, 256, (2, 12, 6, 6), np.uint8)


def two_pixels(images):
    return images[:, 0, :2, 0]


def folder(path, images, suffix=".png"):
    path.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(path / f"{number:02}{suffix}")
    return path


def mean_of(images, **settings):
    return image_statistics(images, extractor=two_pixels, **settings).mean


def test_content_in_the_alpha_channel_is_seen(tmp_path):
    black = np.zeros((*GREY.shape, 4), np.uint8)
    black[..., 3] = GREY
    expected = 128 * (1 - GREY[0, :, 0, :2].mean(axis=0) / 255)
    for images in (black[0], folder(tmp_path, black[0])):
        with pytest.warns(tsg.InputWarning, match="composited on grey, 128 of 255"):
            np.testing.assert_allclose(mean_of(images), expected, atol=0.5)
    assert compare_images(*black, extractor=two_pixels)["fid"].value > 10


@pytest.mark.parametrize(("dtype", "top"), [(np.uint16, 4095), (np.int32, 255), (np.int32, 2**20)])
def test_deep_pixels_are_read_in_their_range_or_it_is_asked_for(tmp_path, dtype, top):
    deep = folder(tmp_path, np.round(GREY[0] * (top / 255)).astype(dtype), ".tif")
    with pytest.raises(tsg.InputError, match="State their range"):
        mean_of(deep)
    np.testing.assert_allclose(mean_of(deep, value_range=(0, top)), mean_of(GREY[0]))


def test_one_dark_image_among_16_bit_ones_is_no_mistake(tmp_path):
    images = np.concatenate([GREY[0], GREY[0, :1] // 16])
    deep = folder(tmp_path, images.astype(np.uint16) * 257)
    np.testing.assert_allclose(mean_of(deep), mean_of(images))
    with pytest.warns(tsg.InputWarning, match="nearly black in 16 bits"):
        tsg.images.read_image(deep / "12.png")


def test_a_set_inside_another_is_left_out_of_it(tmp_path):
    run, samples = folder(tmp_path, GREY[0]), folder(tmp_path / "samples", GREY[1])
    result = compare_images(run, samples, train=run, extractor=two_pixels)
    assert result.settings["real_images"] == result.settings["training_images"] == 12
    assert any("left out the 12 images" in note for note in result.notes)
    assert compare_images(samples, run, extractor=two_pixels).settings["generated_images"] == 12


def test_an_archive_of_statistics_and_images_serves_with_both(tmp_path):
    np.savez(tmp_path / "both.npz", GREY[0], mu=np.zeros(2), sigma=np.eye(2))
    result = compare_images(tmp_path / "both.npz", GREY[1], extractor=two_pixels)
    statistics = tsg.metrics.Statistics.load(tmp_path / "both.npz")
    assert result["fid"] == compare_images(statistics, GREY[1], extractor=two_pixels)["fid"]
    assert result["kid"] == compare_images(*GREY, extractor=two_pixels)["kid"]
    assert any("clean-fid each resize" in note for note in result.notes)


def test_a_handful_of_images_gets_no_confidence_interval_and_the_reason():
    result = compare_images(*GREY, extractor=lambda x: (two_pixels(x), two_pixels(x) / 99))
    assert len(result.metrics) == 7
    assert all(result[name].low is None for name in result.metrics)
    assert any("need 100 images, and there are 12" in note for note in result.notes)
