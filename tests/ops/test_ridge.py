import numpy as np
import pytest

from tfseqgen.ops import ridge


@pytest.mark.parametrize("count", [12, 60])
def test_it_takes_the_penalty_that_refitting_without_each_row_would(count):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 20))
    targets = rows[:, :3].sum(axis=1) + random.normal(size=count)

    def fit(x, y, penalty):
        x_mean, y_mean = x.mean(axis=0), y.mean()
        x, y = x - x_mean, y - y_mean
        weights = np.linalg.solve(x.T @ x + penalty * np.eye(20), x.T @ y)
        return weights, y_mean - x_mean @ weights

    def error(penalty):
        fits = [fit(np.delete(rows, n, 0), np.delete(targets, n), penalty) for n in range(count)]
        return sum((x @ w + b - y) ** 2 for (w, b), x, y in zip(fits, rows, targets, strict=True))

    centred = rows - rows.mean(axis=0)
    best = min(np.square(centred).sum() / count * ridge._PENALTIES, key=error)
    found = ridge.ridge_weights(centred, targets - targets.mean(), is_centred=np.ones(count, bool))
    np.testing.assert_allclose(found, fit(rows, targets, best)[0])
