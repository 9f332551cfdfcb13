"""Where the InceptionV3s get their weights. There is no way here to random ones."""

import contextlib
import hashlib
import socket
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import keras
import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.images.extractor import hash_arrays
from tfseqgen.images.inception import ConvWeights, InceptionWeights
from tfseqgen.images.inception_layout import kernel_shapes
from tfseqgen.images.options import HUB_EXTRACTORS
from tfseqgen.ops.torch_file import read_state_dict
from tfseqgen.storage import PathLike

KERAS_URL = (
    "https://storage.googleapis.com/tensorflow/keras-applications/"
    "inception_v3/inception_v3_weights_tf_dim_ordering_tf_kernels.h5"
)
KERAS_MD5 = "9a0d58056eeedaa3f26cb7ebd46da564"
URL_2015 = (
    "https://github.com/toshas/torch-fidelity/releases/download/v0.2.0/"
    "weights-inception-2015-12-05-6726825d.pth"
)
SHA256_2015 = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
STALL_SECONDS = 30.0
_NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


def keras_weights(path: PathLike | None) -> InceptionWeights:
    """Load the weights of `keras.applications.InceptionV3`: ImageNet's, or a file's."""
    if path is None:
        with _downloading(KERAS_URL):
            model = keras.applications.InceptionV3(weights="imagenet")
    else:
        try:
            model = keras.applications.InceptionV3(weights=str(path))
        except Exception as error:  # Keras raises many kinds for a file of another network.
            raise InputError(
                f"{path}: not the weights of Keras's InceptionV3 with its top: {_cause(error)}"
            ) from error

    def in_order_made(kind: type) -> list[keras.layers.Layer]:
        layers = [layer for layer in model.layers if isinstance(layer, kind)]
        return sorted(layers, key=lambda layer: (len(layer.name), layer.name))

    convs = {}
    pairs = map(in_order_made, (keras.layers.Conv2D, keras.layers.BatchNormalization))
    for name, conv, norm in zip(kernel_shapes(), *pairs, strict=True):
        beta, mean, variance = norm.get_weights()
        convs[name] = ConvWeights(conv.kernel.numpy(), np.ones_like(beta), beta, mean, variance)
    return _with_digest(convs, *model.layers[-1].get_weights())


def weights_of_2015(path: PathLike | None) -> InceptionWeights:
    """Load the 2015 network from a PyTorch state dict: the pinned one, or one of its layout."""
    path = download_2015() if path is None else path
    state = read_state_dict(path)

    def take(key: str, *shape: int) -> np.ndarray:
        if key not in state or state[key].shape != shape:
            raise InputError(f"{path}: not the 2015 InceptionV3, which has {key} of shape {shape}")
        return state[key].astype(np.float32)

    # The papers' Inception Score leaves out the classifier's bias.
    classifier = take("fc.weight", 1008, 2048).T, np.zeros(1008, np.float32)
    return _with_digest(_torch_convs(take), *classifier)


def timm_weights(take: Callable[..., np.ndarray], classes: int) -> InceptionWeights:
    """Load the weights of timm's InceptionV3. `take` gives one by its name and shape."""
    classifier = take("fc.weight", classes, 2048).T, take("fc.bias", classes)
    return _with_digest(_torch_convs(take), *classifier)


def download_2015() -> str:
    """Download the pinned 2015 weights to Keras's cache, if need be, and return their path."""
    with _downloading(URL_2015):
        return keras.utils.get_file(origin=URL_2015, file_hash=SHA256_2015, cache_subdir="models")


def is_published(path: PathLike) -> bool:
    """Whether a file has the checksum of Keras's or the 2015 network's published weights."""
    data = Path(path).read_bytes()
    md5 = hashlib.md5(data, usedforsecurity=False).hexdigest()
    return md5 == KERAS_MD5 or hashlib.sha256(data).hexdigest() == SHA256_2015


def _with_digest(
    convs: dict[str, ConvWeights], kernel: np.ndarray, bias: np.ndarray
) -> InceptionWeights:
    arrays = [array for conv in convs.values() for array in conv]
    return InceptionWeights(convs, kernel, bias, hash_arrays([*arrays, kernel, bias]))


def _torch_convs(take: Callable[..., np.ndarray]) -> dict[str, ConvWeights]:
    convs = {}
    for name, (height, width, inputs, filters) in kernel_shapes().items():
        kernel = take(f"{name}.conv.weight", filters, inputs, height, width).transpose(2, 3, 1, 0)
        convs[name] = ConvWeights(kernel, *(take(f"{name}.bn.{x}", filters) for x in _NORM_PARTS))
    return convs


@contextlib.contextmanager
def _downloading(url: str) -> Iterator[None]:
    usual_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(STALL_SECONDS)  # Keras takes no timeout, and would wait for ever.
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        cause = _cause(error).removeprefix(f"URL fetch failure on {url}: ").removeprefix("None -- ")
        raise InputError(
            f"cannot download InceptionV3's weights ({cause}). Fetch {url} on a machine that "
            "reaches it, and give the file as --weights FILE, or as weights= in Python. Or take "
            f"an extractor from the Hugging Face hub: --extractor {' or '.join(HUB_EXTRACTORS)}"
        ) from error
    finally:
        socket.setdefaulttimeout(usual_timeout)


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
