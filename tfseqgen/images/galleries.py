"""The images that a report shows, under their headings."""

import numpy as np

from tfseqgen.images.memorisation import COPY_RATIO, Memorisation
from tfseqgen.images.survey import Survey, unpacked
from tfseqgen.results.arrays import Neighbours
from tfseqgen.results.labels import Label
from tfseqgen.results.result import Example

Galleries = dict[str, list[Example]]
_SHOWN = 8
_RANKED = 256
_DISTANCE = Label("distance")


def best_and_worst(real: Survey, generated: Survey, seed: int) -> Galleries:
    """Return the generated images that are nearest to, and farthest from, any real one."""
    if real.features is None or generated.features is None or not generated.pictures:
        return {}
    rows = np.random.default_rng(seed).permutation(len(generated.features))[:_RANKED]
    nearest = Neighbours(generated.features[rows], 1).add(real.features)
    distances = np.sqrt(nearest.squared_distances[:, 0])
    ranked = [
        Example(float(distances[x]), image=unpacked(generated.pictures[rows[x]]), measure=_DISTANCE)
        for x in distances.argsort()
    ]
    count = min(_SHOWN, len(ranked) // 2)
    among = f"of {len(ranked)} generated images"
    return {
        f"Best {among}: nearest to a real one in features": ranked[:count],
        f"Worst {among}: farthest from any real one": ranked[::-1][:count],
    }


def uncovered(real: Survey, gaps: dict[int, float]) -> Galleries:
    """Return the real images that no generated one is near."""
    if not (gaps and real.pictures):
        return {}
    heading = f"Real images that nothing covers: the farthest of {len(gaps)} from any generated one"
    rows = list(gaps)[: 2 * _SHOWN]
    return {
        heading: [
            Example(gaps[row], image=unpacked(real.pictures[row]), measure=_DISTANCE)
            for row in rows
        ]
    }


def suspects(generated: Survey, check: Memorisation) -> Galleries:
    """Return the likeliest copies, each beside its nearest training image."""
    if not (generated.pictures and check.pictures):
        return {}
    ratios, nearest = check.generated.ratios, check.generated.nearest
    examples = [
        Example(
            float(ratios[row]),
            image=unpacked(generated.pictures[row]),
            beside=unpacked(check.pictures[nearest[row]]),
            measure=Label("distance ratio"),
        )
        for row in ratios.argsort(kind="stable")[:_SHOWN]
    ]
    heading = "Most suspect samples, each with its nearest training image on its right"
    return {f"{heading}: under {COPY_RATIO} is a near copy": examples}
