import socket
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.images.seeded import seeded_images, seeded_state
from tfseqgen.images import inception_weights, load_extractor

FILES = Path(__file__).parent / "files"


def test_the_default_path_is_keras_own_network(tmp_path, monkeypatch):
    model = keras.applications.InceptionV3(weights=None)
    generator = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name == "kernel":
            limit = np.sqrt(6 / np.prod(weight.shape[:-1]))
            weight.assign(generator.uniform(-limit, limit, weight.shape))
        else:
            weight.assign(weight.numpy() + generator.uniform(-0.1, 0.1, weight.shape))
    asked = []
    monkeypatch.setattr(
        keras.applications, "InceptionV3", lambda weights: asked.append(weights) or model
    )

    pixels = generator.integers(0, 256, (2, 32, 32, 3)).astype(np.float32)
    features, probabilities = load_extractor()(tf.constant(pixels))
    inputs = keras.applications.inception_v3.preprocess_input(tf.image.resize(pixels, (299, 299)))
    expected = keras.Model(model.input, [model.get_layer("avg_pool").output, model.output])(inputs)
    assert asked == ["imagenet"]
    assert np.std(expected[0], axis=0).mean() > 1e-3
    np.testing.assert_allclose(features, expected[0], atol=1e-4 * np.max(expected[0]) / 10)
    np.testing.assert_allclose(probabilities, expected[1], rtol=1e-3, atol=1e-9)


def test_the_2015_network_is_torch_fidelitys(tmp_path, monkeypatch):
    """The expected values are torch-fidelity's, for the same seeded weights and images."""
    (tmp_path / "seeded.pth").touch()
    monkeypatch.setattr(inception_weights, "read_state_dict", lambda path: seeded_state())
    extractor = load_extractor("2015", weights=tmp_path / "seeded.pth")
    features, probabilities = extractor(tf.constant(seeded_images(), tf.float32))
    expected = np.load(FILES / "torch_fidelity_outputs.npz")
    np.testing.assert_allclose(
        features, expected["features"], atol=1e-5 * expected["features"].max()
    )
    np.testing.assert_allclose(probabilities, tf.nn.softmax(expected["logits"]), rtol=1e-3)
    assert "not the published file" in extractor.notes[0]


@pytest.mark.parametrize("name", ["keras", "2015"])
def test_missing_weights_are_an_error_that_says_how_to_get_them(name, monkeypatch):
    def offline(*args, **kwargs):
        raise TimeoutError(f"no answer in {socket.getdefaulttimeout():g} s")

    monkeypatch.setattr(keras.applications, "InceptionV3", offline)
    monkeypatch.setattr(keras.utils, "get_file", offline)
    message = r"no answer in 30 s.*Fetch https://\S+ on a machine.*--weights.*hf://timm/"
    with pytest.raises(tsg.InputError, match=message):
        tsg.metrics.InceptionScore(extractor=name)
    assert socket.getdefaulttimeout() is None


def test_other_weights_are_refused():
    with pytest.raises(tsg.InputError, match="not the 2015 InceptionV3"):
        load_extractor("2015", weights=FILES.parent.parent / "ops" / "files" / "archive.pth")
