import scipy.special


def share_interval(share: float, count: int) -> tuple[float, float]:
    """Return the exact 95% confidence interval of a share (Clopper and Pearson, 1934).

    SciPy's needs a whole number of wins, and ties count as half.
    """
    wins, losses = share * count, (1 - share) * count
    low = scipy.special.betaincinv(wins, losses + 1, 0.025) if wins > 0 else 0.0
    high = scipy.special.betaincinv(wins + 1, losses, 0.975) if losses > 0 else 1.0
    return float(low), float(high)
