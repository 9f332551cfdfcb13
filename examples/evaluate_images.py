"""Follow FID while an image model trains, then score it in full and write a report.

The model is a small autoencoder, which stands in for your GAN. So that it runs with no download,
the default extractor is a thumbnail: pass --extractor keras or 2015 for scores that mean more.
"""

import argparse

import tfseqgen as tsg
import keras
import numpy as np

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", nargs="?", help="a .npz whose `images` are uint8 (default: patterns)")
parser.add_argument("--extractor", help="keras, 2015 or a .keras file")
parser.add_argument("--weights")
parser.add_argument("--report", default="outputs/images.html")
parser.add_argument("--real", action="store_true", help="fetch and use CIFAR-10, through Keras")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

if arguments.images:
    images = np.load(arguments.images)["images"] / np.float32(255)
elif arguments.real:
    (pixels, _), _ = keras.datasets.cifar10.load_data()
    images = pixels[:4000] / np.float32(255)
else:
    images = keras.ops.image.resize(keras.random.uniform((2000, 4, 4, 3)), (16, 16)).numpy()
real, unseen = np.array_split(images, 2)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    return pixels.reshape(len(pixels), -1) / 255


if arguments.extractor:
    extractor = tsg.images.load_extractor(arguments.extractor, weights=arguments.weights)
else:
    extractor = tsg.images.Extractor(thumbnail, image_size=(4, 4))

model = keras.Sequential(
    [
        keras.layers.Flatten(),
        keras.layers.Dense(64),
        keras.layers.Dense(real[0].size, activation="sigmoid"),
        keras.layers.Reshape(real.shape[1:]),
    ]
)
model.compile("adam", "mse")
scores = tsg.callbacks.ImageScores(
    real, lambda: model(unseen), value_range=(0, 1), extractor=extractor, every=5
)
model.fit(real, real, epochs=20, callbacks=[scores], verbose=2)

result = tsg.evaluation.compare_images(real, model(unseen), value_range=(0, 1), extractor=extractor)
print(result)
tsg.plots.write_report(result, arguments.report)
print(f"Wrote {arguments.report}.")
