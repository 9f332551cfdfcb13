"""How quickly and how well `TextClassifier` learns Yelp sentiment."""

import time

import harness
import keras
import numpy as np

import tfseqgen as tsg

if __name__ == "__main__":
    folder = harness.parser(__doc__).parse_args().data / "yelp"
    train, test = (
        {label: tsg.text.read_lines(folder / f"{part}.{label}") for label in ("neg", "pos")}
        for part in ("train", "test")
    )
    keras.utils.set_random_seed(0)
    start = time.perf_counter()
    judge = tsg.models.TextClassifier.from_corpora(train)
    print(f"{sum(map(len, train.values()))} lines in {time.perf_counter() - start:.0f} s")
    right = [found == label for label in test for found in judge.classify(test[label])]
    print(f"held-out accuracy {judge.held_out_accuracy:.3f}, test accuracy {np.mean(right):.3f}")
