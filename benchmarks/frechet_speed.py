"""The Fréchet distance at 2,048 features, against the usual route through SciPy's `sqrtm`."""

import timeit

import numpy as np
import scipy.linalg

from tfseqgen.metrics import Statistics, frechet_distance

SIZE = 2048


def statistics(seed: int) -> Statistics:
    """Of features like a network's: correlated, never negative, and with a falling spectrum."""
    generator = np.random.default_rng(seed)
    mixing = generator.normal(size=(SIZE, SIZE)) / np.arange(1, SIZE + 1)[:, None] ** 0.7
    return Statistics.of(np.maximum(generator.normal(size=(5000, SIZE)) @ mixing, 0))


def by_sqrtm(real: Statistics, generated: Statistics) -> float:
    root = scipy.linalg.sqrtm(real.covariance @ generated.covariance).real
    spread = np.trace(real.covariance + generated.covariance - 2 * root)
    return float(np.sum((real.mean - generated.mean) ** 2) + spread)


def measure(route: object, *sets: Statistics) -> tuple[float, float]:
    values = []
    return min(timeit.repeat(lambda: values.append(route(*sets)), number=1, repeat=2)), values[0]


if __name__ == "__main__":
    sets = statistics(0), statistics(1)
    (ours, value), (theirs, expected) = measure(frechet_distance, *sets), measure(by_sqrtm, *sets)
    print(f"tfseqgen {ours:.2f} s, sqrtm {theirs:.2f} s: {theirs / ours:.1f} times as fast")
    print(f"{value:.9f} and {expected:.9f}: they differ by {abs(value - expected):.1e}")
