import os

# Two workers on two cores gain nothing from more threads. TensorFlow reads this on import.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# oneDNN and the graph optimizer cost tiny models more than they save. `pytest docs` keeps both.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tfseqgen as tsg  # isort: skip  (it sets TensorFlow up)

import keras
import pytest
import tensorflow as tf
from hypothesis import settings

from tests.tiny import SOURCES, TARGETS

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def two_replicas():
    """Only one in a process: a second would reuse the first one's collective keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.fixture(scope="session")
def translator():
    """A model that knows a few sentences by heart. Tests must not change it."""
    keras.utils.set_random_seed(0)
    model = tsg.models.for_corpus(
        SOURCES, TARGETS, width=32, encoder_depth=1, decoder_depth=1, dropout=0.0, max_length=12
    )
    model.compile()
    model.fit(SOURCES, TARGETS, epochs=80, verbose=0)
    return model


@pytest.fixture(scope="session")
def translator_file(translator, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "translator.keras"
    translator.save(path)
    return path


@pytest.fixture(scope="session")
def aligner():
    """Trained on `datasets.phrases`. Tests must not change it."""
    keras.utils.set_random_seed(0)
    pairs = tsg.datasets.phrases(1000)
    model = tsg.models.WordAligner.for_corpus(*pairs, max_length=20)
    model.compile()
    model.fit(*pairs, verbose=0)
    return model


@pytest.fixture(scope="session")
def skip_gram():
    """Trained on `datasets.topics`. Tests must not change it."""
    keras.utils.set_random_seed(0)
    texts = tsg.datasets.topics(3000)
    model = tsg.models.BayesianSkipGram.for_corpus(texts, latent_dim=16, stop_words=["near"])
    model.compile()
    model.fit(texts, epochs=12, verbose=0)
    return model


@pytest.fixture
def short_recipes(monkeypatch):
    """The generated corpora need far less than a recipe's shortest run."""
    monkeypatch.setattr("tfseqgen.recipes.unpaired.recipe._FEWEST_STEPS", 100)
    monkeypatch.setattr(tsg.models.Seq2Seq, "default_batch_tokens", 400)
    monkeypatch.setattr(tsg.recipes.StyleTransfer, "batch_tokens", 200)
