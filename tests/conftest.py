"""TensorFlow is imported late here, or the process that starts the workers would wait for it."""

import gc
import os

import pytest
from hypothesis import settings

import tfseqgen as tsg

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Two workers on two cores gain nothing from more threads. TensorFlow reads this on import.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
# oneDNN and the graph optimizer cost tiny models more than they save. `pytest docs` keeps both.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# Importing and tracing make millions of objects that last, which each collection walks in vain.
gc.set_threshold(200_000, 20, 100)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

collect_ignore_glob = ["*/make_*.py"]  # They need the peers.

# Their users share a worker, so that each is trained and traced once.
TRAINED_ONCE = ("aligner", "skip_gram", "translator")


def pytest_sessionstart(session):
    if session.config.pluginmanager.has_plugin("dsession"):  # This process runs no tests.
        session.config.option.loadscopereorder = False  # Else lone slow tests start last.
    else:
        from tests import tensorflow_setup

        tensorflow_setup.set_up()


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups.
def pytest_collection_modifyitems(items):
    """A file stays on one worker, with its fixtures. The doctests come last and fill the gaps."""
    for item in items:
        if isinstance(item, pytest.Function):
            trained = (name for name in TRAINED_ONCE if name in item.fixturenames)
            file = f"{item.path.parent.name}.{item.path.stem}"
            item.add_marker(pytest.mark.xdist_group(next(trained, file)))
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()  # Spares the collections on the way out.


def seed():
    import keras

    keras.utils.set_random_seed(0)


@pytest.fixture(autouse=True)
def seeded():
    seed()


@pytest.fixture(scope="session")
def two_replicas():
    """Only one in a process: a second would reuse the first one's collective keys."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.fixture(scope="session")
def translator():
    """A model that knows a few sentences by heart. Tests must not change it."""
    from tests.tiny import SOURCES, TARGETS

    seed()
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
    seed()
    pairs = tsg.datasets.phrases(1000)
    model = tsg.models.WordAligner.for_corpus(*pairs, max_length=20)
    model.compile()
    model.fit(*pairs, verbose=0)
    return model


@pytest.fixture(scope="session")
def skip_gram():
    """Trained on `datasets.topics`. Tests must not change it."""
    seed()
    texts = tsg.datasets.topics(3000)
    model = tsg.models.BayesianSkipGram.for_corpus(texts, latent_dim=16, stop_words=["near"])
    model.compile()
    model.fit(texts, epochs=7, verbose=0)
    return model


@pytest.fixture
def short_recipes(monkeypatch):
    """The generated corpora need far less than a recipe's shortest run."""
    monkeypatch.setattr("tfseqgen.recipes.unpaired.recipe._FEWEST_STEPS", 100)
    monkeypatch.setattr(tsg.models.Seq2Seq, "default_batch_tokens", 400)
    monkeypatch.setattr(tsg.recipes.StyleTransfer, "batch_tokens", 200)


@pytest.fixture
def eagerly():
    """A few steps and a few lines are quicker without graphs."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)
