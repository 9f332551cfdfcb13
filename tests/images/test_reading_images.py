import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tfseqgen import InputError
from tfseqgen.images import read_image
from tfseqgen.images.reading import list_images
from tfseqgen.images.sources import ImageSet

GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
RGB = np.repeat(GREY[..., None], 3, axis=2)
BATCH = np.random.default_rng(0).integers(0, 256, (70, 6, 8, 3), np.uint8)


def everything(source, value_range=None):
    return np.concatenate(list(ImageSet(source, "the images", value_range).batches()))


@pytest.mark.parametrize("mode", ["L", "P", "LA", "RGBA", "CMYK", "I;16"])
def test_every_mode_reads_as_rgb(tmp_path, mode):
    image = (
        Image.fromarray(GREY * np.uint16(257))
        if mode == "I;16"
        else Image.fromarray(GREY).convert(mode)
    )
    image.save(path := tmp_path / ("image.tif" if mode == "CMYK" else "image.png"))
    np.testing.assert_array_equal(read_image(path), RGB)


def test_a_rotated_photograph_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "photo.JPG", exif=exif, quality=100)
    np.testing.assert_allclose(read_image(tmp_path / "photo.JPG"), RGB, atol=3)


def test_a_folder_as_people_keep_it(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "loop").symlink_to(tmp_path)
    Image.fromarray(RGB).save(tmp_path / "a.JPG")
    Image.fromarray(GREY[:3]).save(tmp_path / "more" / "b.png")
    for name in ("notes.txt", "._a.JPG", "Thumbs.db"):
        (tmp_path / name).write_text("no image")
    images = ImageSet(tmp_path, "", (0, 1))  # The range is of arrays; files have their own.
    assert [tuple(batch.shape) for batch in images.batches()] == [(1, 6, 8, 3), (1, 3, 8, 3)]
    assert len(images.skipped) == 3


def test_too_few_or_damaged_images_are_named_before_any_work(tmp_path):
    for count in ("0 images", "1 image"):
        with pytest.raises(InputError, match=f"{tmp_path.name}: has {count}"):
            ImageSet(tmp_path, "", None)
        Image.fromarray(BATCH.reshape(-1, 80, 3)).save(tmp_path / f"{count}.jpg")
    (tmp_path / "z.jpg").write_bytes((tmp_path / "1 image.jpg").read_bytes()[:1500])
    with pytest.raises(InputError, match=r"z\.jpg: .*truncated"):
        ImageSet(tmp_path, "", None)


@pytest.mark.parametrize("side", [9300, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    Image.fromarray(GREY).save(path := tmp_path / "huge.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="limit of 85,000,000 pixels"):
        read_image(path)


def test_every_container_gives_the_same_pixels(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", labels=np.arange(70), pictures=BATCH)
    np.save(tmp_path / "b.npy", np.asfortranarray(BATCH))
    dataset = tf.data.Dataset.from_tensor_slices((BATCH, np.arange(70)))
    files = [tmp_path / "a.npz", str(tmp_path / "b.npy")]
    for source in (
        *files,
        BATCH,
        list(BATCH),
        dataset,
        dataset.batch(9),
        BATCH.transpose(0, 3, 1, 2),
    ):
        np.testing.assert_array_equal(everything(source), BATCH)


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", images=BATCH.astype(object))
    with pytest.raises(InputError, match="must hold numbers"):
        everything(tmp_path / "a.npz")


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255)])
def test_a_stated_range_is_used_and_checked(low, high):
    pixels = BATCH / 255 * (high - low) + low
    np.testing.assert_allclose(everything(pixels, (low, high)), BATCH, atol=1e-4)
    for other in {(0, 1), (-1, 1), (0, 255)} - {(low, high)}:
        with pytest.raises(InputError, match="contradicts"):
            everything(pixels, other)
    with pytest.raises(InputError, match="value range stated"):
        everything(pixels)
    with pytest.raises(InputError, match="NaN"):
        everything(np.where(BATCH == 7, np.nan, pixels), (low, high))
    assert not everything(np.full((9, 6, 8, 3), float(low)), (low, high)).any()


@pytest.mark.skipif("TFSEQGEN_DATA" not in os.environ, reason="needs the benchmark data")
def test_pngsuite_and_camera_files():
    paths, _ = list_images(Path(os.environ["TFSEQGEN_DATA"], "image_formats"))
    images = {path.name: read_image(path) for path in paths}
    assert len(images) == 170
    assert all(image.dtype == np.uint8 and image.shape[2] == 3 for image in images.values())
    for number in range(2, 9):
        difference = images[f"Landscape_{number}.jpg"] - images["Landscape_1.jpg"].astype(int)
        assert np.abs(difference).mean() < 20
