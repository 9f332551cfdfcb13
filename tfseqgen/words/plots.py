from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError
from tfseqgen.results.figures import check_figure_path, label, new_axes, save_figure
from tfseqgen.storage import PathLike
from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram
from tfseqgen.words.senses import Senses

MOST_ELLIPSES = 200
_NEIGHBOURS_IN_A_LEGEND = 6


def plot_words(
    model: BayesianSkipGram, words: Texts, path: PathLike, *, uses: Sequence[tuple[str, int]] = ()
) -> None:
    """Draw priors as ellipses of one standard deviation, as a PNG, SVG or PDF.

    The plane is the one in which the locations differ most. Each (sentence, position) of `uses`
    adds that word's posterior, in colour.
    """
    from matplotlib.patches import Ellipse

    check_figure_path(path)
    words = as_texts(words, "words")
    if not words or not 3 <= len(words) + len(uses) <= MOST_ELLIPSES or model.latent_dim < 2:
        raise InputError(f"a plot takes from 3 to {MOST_ELLIPSES} words, of 2 dimensions or more")
    sentences, positions = [x for x, _ in uses], [x for _, x in uses]
    both = model.prior(words), model.posterior(sentences, positions)
    centres, covariances = project(
        np.concatenate([normal.mean() for normal in both]),
        np.concatenate([normal.stddev() for normal in both]),
    )
    with new_axes(7, 5.5) as axes:
        ellipses = []
        for place, (centre, covariance) in enumerate(zip(centres, covariances, strict=True)):
            variances, directions = np.linalg.eigh(covariance)
            angle = np.degrees(np.arctan2(*directions[::-1, 0]))
            is_prior = place < len(words)
            colour, opacity = ("grey", 0.12) if is_prior else (f"C{place - len(words)}", 0.35)
            shape = Ellipse(centre, *2 * variances**0.5, angle=angle, color=colour, alpha=opacity)
            ellipses.append(axes.add_patch(shape))
        if uses:
            names = [label(sentence, longest=80) for sentence in sentences]
            legend = {"loc": "outside lower center", "frameon": False}
            axes.figure.legend(ellipses[len(words) :], names, **legend)
        axes.set(aspect="equal", xticks=[], yticks=[])
        axes.autoscale_view()
        _label_apart(axes, words, centres)
        save_figure(axes, path)


def plot_senses(senses: Senses, path: PathLike) -> None:
    """Draw the location of each use's posterior, in its sense's colour, as a PNG, SVG or PDF.

    The plane is the one in which the uses differ most. The legend has each sense's neighbours.
    """
    check_figure_path(path)
    if senses.locs.shape[1] < 2:
        raise InputError("a plot takes words of 2 dimensions or more")
    points, _ = project(senses.locs, np.zeros_like(senses.locs))
    size = np.clip(6000 / len(points), 4, 24)
    with new_axes(7, 5 + 0.2 * len(senses)) as axes:
        for number, sense in enumerate(senses):
            near = ", ".join(label(x, 20) for x, _ in sense.neighbours[:_NEIGHBOURS_IN_A_LEGEND])
            name = f"{number + 1}. {sense.share:.0%}: {near}"
            axes.scatter(*points[senses.labels == number].T, size, alpha=0.5, lw=0, label=name)
        legend = axes.figure.legend(loc="outside lower center", frameon=False)
        for marker in legend.legend_handles:
            marker.set(alpha=1, sizes=[30])
        axes.set(aspect="equal", xticks=[], yticks=[], title=f"Uses of “{label(senses.word)}”")
        save_figure(axes, path)


def _label_apart(axes: Any, words: list[str], centres: np.ndarray) -> None:
    """Label the words, moving each label down until it is clear of those before it."""
    axes.figure.draw_without_rendering()
    boxes: list[Any] = []
    for word, centre in zip(words, centres, strict=False):
        text = axes.annotate(
            label(word), centre, (0, 0), textcoords="offset points", ha="center", va="center"
        )
        while text.get_window_extent().count_overlaps(boxes):
            text.set_y(text.get_position()[1] - text.get_size() / 2)
        boxes.append(text.get_window_extent())


def project(locs: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gaussians' centres [words, 2] and covariances [words, 2, 2] on the principal plane."""
    locs = locs - locs.mean(axis=0)
    plane = np.linalg.svd(locs, full_matrices=False)[2][:2]
    return locs @ plane.T, np.einsum("ad,wd,bd->wab", plane, scales**2, plane)
