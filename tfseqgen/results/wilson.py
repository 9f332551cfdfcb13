import numpy as np
import scipy.stats


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share. SciPy's needs a whole number of wins, and ties count as half."""
    z = scipy.stats.norm.ppf(0.975)
    centre = share + z**2 / (2 * count)
    reach = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    low, high = np.array([centre - reach, centre + reach]) / (1 + z**2 / count)
    return 0.0 if share == 0 else float(low), 1.0 if share == 1 else float(high)
