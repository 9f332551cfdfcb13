import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import tfseqgen as tsg
from tests.images.seeded import seeded_state
from tfseqgen.images import load_extractor

FILES = Path(__file__).with_name("files")
ANSWERS = dict(np.load(FILES / "hub_answers.npz"))
IMAGES = np.random.default_rng(0).integers(0, 256, (12, 9, 7, 3), np.uint8)


def pixels(side):
    return tf.constant(np.random.RandomState(side).randint(0, 256, (3, side, side, 3)), tf.float32)


@pytest.mark.parametrize("name", ["dinov2", "dinov2_gated"])
def test_dinov2_is_that_of_transformers(name):
    features = load_extractor(FILES / name)(pixels(224)).features
    np.testing.assert_allclose(features, ANSWERS[name], atol=2e-5)


def test_inception_is_that_of_timm(tmp_path):
    (tmp_path / "config.json").write_text('{"architecture": "inception_v3", "num_classes": 1008}')
    safetensors.numpy.save_file(seeded_state(), tmp_path / "model.safetensors")
    extractor = load_extractor(tmp_path)
    features, probabilities = extractor(pixels(299))
    np.testing.assert_allclose(features, ANSWERS["inception"], atol=1e-5 * np.max(features))
    np.testing.assert_allclose(probabilities, tf.nn.softmax(ANSWERS["logits"]), rtol=1e-3)
    assert extractor.origin().extractor == "InceptionV3 of timm"


def test_statistics_of_one_checkpoint_are_refused_by_another():
    statistics = tsg.evaluation.image_statistics(IMAGES, extractor=FILES / "dinov2")
    same = tsg.evaluation.compare_images(statistics, IMAGES, extractor=FILES / "dinov2")
    assert same.metrics == ["fid"]
    assert same["fid"].value == pytest.approx(0, abs=1e-6)
    with pytest.raises(tsg.InputError, match="DINOv2 of width 8"):
        tsg.evaluation.compare_images(statistics, IMAGES, extractor=FILES / "dinov2_gated")


def test_what_dinov2_cannot_give_is_refused_before_any_image_is_read():
    dinov2 = load_extractor(FILES / "dinov2")
    dinov2.extract = None
    with pytest.raises(tsg.InputError, match="needs a classifier"):
        tsg.evaluation.compare_images(IMAGES, IMAGES, extractor=dinov2, metrics=["is"])
    with pytest.raises(tsg.InputError, match="needs a classifier"):
        tsg.metrics.InceptionScore(extractor=dinov2)
    with pytest.raises(tsg.InputError, match=r"8 features needs 46 samples.* there are 12"):
        tsg.evaluation.compare_images(IMAGES, IMAGES, extractor=dinov2, metrics=["fd_infinity"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "dinov2_with_registers"}, "not a dinov2_with_registers"),
        ({"num_hidden_layers": 3}, "has no weight encoder.layer.2"),
        ({"hidden_size": 16}, "has the shape"),
    ],
)
def test_another_network_is_refused(tmp_path, change, message):
    config = shutil.copytree(FILES / "dinov2", tmp_path / "other") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(tsg.InputError, match=message):
        load_extractor(config.parent)
