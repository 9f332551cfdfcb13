import io

import numpy as np
import pytest
from PIL import Image

import tfseqgen as tsg
from tfseqgen.evaluation import compare_images

COARSE = np.random.default_rng(0).integers(0, 256, (1500, 4, 4, 3), np.uint8)
IMAGES = np.array([Image.fromarray(x).resize((32, 32), Image.Resampling.BICUBIC) for x in COARSE])
TRAIN, REAL, NEW = IMAGES[:1300], IMAGES[1300:1400], IMAGES[1400:]


def corner(images):
    return images[:, :24:8, :24:8].reshape(len(images), -1)


def grain(images):
    """Features that compression changes wholly."""
    return corner(images) % 3


def as_jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=50)
    return np.asarray(Image.open(file))


def check(real, generated, train=TRAIN, extractor=corner):
    return compare_images(real, generated, train=train, extractor=extractor, metrics=["kid"])


@pytest.mark.parametrize("extractor", [corner, grain])
def test_a_tenth_of_recompressed_copies_is_flagged_and_shown(extractor, tmp_path):
    generated = np.concatenate([[as_jpeg(image) for image in TRAIN[::130]], NEW[10:]])
    with pytest.warns(tsg.InputWarning, match="10 of 100 generated .* against 0 of 100 real"):
        result = check(REAL, generated, extractor=extractor)
    assert result["memorisation"].value == 0.1
    [suspects] = [found for name, found in result.examples.items() if "suspect" in name]
    assert all(np.abs(x.image / 1.0 - x.beside).mean() < 15 for x in suspects)
    tsg.plots.write_report(result, tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("Its nearest training image") == 8


@pytest.mark.parametrize("real", [REAL, TRAIN[:100]], ids=["held out", "of the training set"])
def test_new_images_pass_and_score_as_real_ones_do(real):
    result = check(real, NEW)
    control = result.controls["real images, held out"]
    assert result["memorisation"].value == control["memorisation"].value == 0
    assert result["train_distance"].value == pytest.approx(control["train_distance"].value, rel=0.1)
    distances = np.linalg.norm(corner(NEW / 1.0)[:, None] - corner(TRAIN / 1.0), axis=2)
    assert result["train_distance"].value == pytest.approx(distances.min(axis=1).mean())


def test_a_copy_of_an_image_that_the_training_set_repeats_is_found():
    train = np.concatenate([TRAIN[:200], TRAIN[[0] * 30]])
    with pytest.warns(tsg.InputWarning, match="100 of 100"):
        check(REAL, np.array([as_jpeg(TRAIN[0])] * 100), train)


def test_it_needs_a_training_set_of_some_size():
    with pytest.raises(tsg.InputError, match="needs the training images"):
        compare_images(REAL, NEW, extractor=corner, metrics=["memorisation"])
    with pytest.raises(tsg.InputError, match="has 5 images; the memorisation check needs 11"):
        check(REAL, NEW, TRAIN[:5])


def test_copies_are_found_when_most_training_images_are_near_duplicates():
    noise = np.random.default_rng(0).normal(0, 3, (200, 32, 32, 3))
    repeated = np.clip(TRAIN[np.arange(200) % 5] + noise, 0, 255).astype(np.uint8)
    with pytest.warns(tsg.InputWarning, match="20 of 20 generated"):
        check(REAL, repeated[:20], train=np.concatenate([repeated[20:], TRAIN[5:65]]))
