"""The verdict on generated images: whether they score as real ones do."""

import math

import scipy.special

from tfseqgen.results.labels import HIGHER_IS_BETTER, LOWER_IS_BETTER, Label, number_text
from tfseqgen.results.result import Result
from tfseqgen.results.score import Z_95, Score, p_text
from tfseqgen.results.verdict import Verdict, outcome_of

LABELS = {
    "fid": Label("FID", LOWER_IS_BETTER),
    "fd_infinity": Label("FD-infinity", LOWER_IS_BETTER),
    "kid": Label("KID", LOWER_IS_BETTER),
    "is": Label("Inception Score", HIGHER_IS_BETTER),
    "precision": Label("precision", f"quality, 0 to 1; {HIGHER_IS_BETTER}"),
    "recall": Label("recall", f"variety, 0 to 1; {HIGHER_IS_BETTER}"),
    "density": Label("density", f"real images get 1; {HIGHER_IS_BETTER}"),
    "coverage": Label("coverage", f"of the real images, 0 to 1; {HIGHER_IS_BETTER}"),
    "memorisation": Label("memorisation", f"near copies, 0 to 1; {LOWER_IS_BETTER}"),
    "train_distance": Label("distance to the training set", "real images show what is usual"),
}
_LOWER_IS_BETTER = ("fid", "fd_infinity", "kid", "memorisation")
_USUALLY_SHOWN = ("fid", "kid", "precision", "recall", "memorisation")
HELD_OUT = "real images, held out"


def judged(
    result: Result, sizes: dict[str, int], *, named: list[str] | None, copying: str | None
) -> tuple[Verdict, dict[str, list[str]]]:
    """Return the verdict on the first metric that has a baseline, and `Result.headline`.

    Args:
        sizes: the number of images behind each baseline.
        named: the metrics that the user chose, the main one first.
        copying: the finding, if the generator copies its training images.
    """
    usual = [name for name in _USUALLY_SHOWN if name in result.metrics]
    shown = [*dict.fromkeys(named + result.metrics)] if named else usual or result.metrics
    headline: dict[str, list[str]] = {metric: [] for metric in shown}
    if "memorisation" in shown and HELD_OUT in result.controls:
        headline["memorisation"] = [HELD_OUT]
    if copying is not None:  # The other metrics reward that.
        return Verdict.of("worse", copying), {"memorisation": [], **headline}
    for metric in shown:
        # The real images' row, and then any row of as many generated ones.
        rows = [name for name, scores in result.controls.items() if metric in scores]
        if rows and metric != "train_distance":
            headline[metric] = rows
            real = result.controls[rows[0]][metric]
            generated = result.controls[rows[1]][metric] if rows[1:] else result[metric]
            # Generated statistics have no row at the baseline's size, on which FID depends.
            if rows[1:] or metric in ("is", "memorisation"):
                verdict = _against_real(metric, generated, real, sizes[rows[0]])
                return verdict, {metric: [], **headline}
    title, value = _title(shown[0]), number_text(result[shown[0]].value)
    evidence = f"{title} is {value}, with no baseline of the same size to test it by"
    return Verdict.of("untested", evidence), headline


def _title(metric: str) -> str:
    return f"{'the ' if metric in ('is', 'train_distance') else ''}{LABELS[metric].title}"


def _against_real(metric: str, generated: Score, real: Score, count: int) -> Verdict:
    gain = (generated.value - real.value) * (-1 if metric in _LOWER_IS_BETTER else 1)
    p_value = _p_value(generated, real)
    evidence = (
        f"{_title(metric)} is {number_text(generated.value)} for generated images and "
        f"{number_text(real.value)} for the baseline of {count} real ones"
    )
    if p_value is not None:
        evidence += f" ({p_text(p_value)})"
    return Verdict.of(outcome_of(gain, p_value, count), evidence)


def _p_value(first: Score, second: Score) -> float | None:
    """Test a difference by the arms of two confidence intervals that face each other."""
    lower, upper = sorted((first, second), key=float)
    if lower.high is None or upper.low is None:
        return None
    error = math.hypot(lower.high - lower.value, upper.value - upper.low) / Z_95
    return float(2 * scipy.special.ndtr((lower.value - upper.value) / max(error, 1e-300)))
