"""How often a confidence interval holds the truth, and a p-value is under 0.05 by chance.

The truth is a score's mean over the simulations, which for a biased one is its value at that size.
Texts are COCO's captions with words replaced, and features are skewed mixtures.
"""

import collections
import functools
import multiprocessing
import os
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The simulations run side by side instead.

import harness
import numpy as np
import scipy.special

from tfseqgen.images import scores as image_scores
from tfseqgen.results import frechet, mauve
from tfseqgen.results.manifolds import NEIGHBOURS, Manifolds
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.results.score import Score
from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.metric_names import METRICS
from tfseqgen.scoring.model_measures import ModelMeasures
from tfseqgen.scoring.overlap import Overlap

Draw = dict[str, Estimate | Score]


@functools.cache
def population(data: Path) -> tuple[list[str], dict]:
    """The captions, and the statistics of each line's scores for a system that errs at random."""
    generator = np.random.default_rng(0)
    captions = (data / "coco" / "test.txt").read_text(encoding="utf-8").splitlines()
    words = " ".join(captions).split()

    def damaged(text: str) -> str:
        share = generator.beta(4, 2)
        others = (words[x] for x in generator.integers(len(words), size=len(text)))
        return " ".join(next(others) if generator.random() < share else x for x in text.split())

    overlap = Overlap([[text] for text in captions])
    return captions, overlap.measure([damaged(text) for text in captions], Resampler(), METRICS)


def of_lines(data: Path, count: int, generator: np.random.Generator, resampler: Resampler) -> Draw:
    captions, measures = population(data)
    rows = generator.integers(len(captions), size=count)
    draw: Draw = {
        name: resampler.summed(measures[name].statistics[rows], measures[name].of_sums)
        for name in ("bleu", "chrf", "rouge_2")
    }
    lengths = 1 + generator.poisson(10, count)
    losses = np.column_stack([lengths * generator.gamma(8, 0.5, count), lengths])
    draw["perplexity"] = resampler.summed(losses, lambda sums: np.exp(sums[0] / sums[1]))
    draw["a share of 3%"] = resampler.share(generator.random(count) < 0.03)
    return draw


def of_words(data: Path, count: int, generator: np.random.Generator, resampler: Resampler) -> Draw:
    captions, _ = population(data)
    outputs = [captions[row] for row in generator.integers(len(captions), size=count)]
    judge = Judge(ModelMeasures(resampler))
    return {name: each for name, each in judge.measure(outputs).items() if name != "empty"}


def features(count: int, size: int, shift: float, generator: np.random.Generator) -> np.ndarray:
    centres = np.random.default_rng(0).normal(size=(10, size))
    rows = centres[generator.integers(10, size=count)] + generator.normal(size=(count, size))
    return np.maximum(rows + shift, 0) / np.sqrt(np.arange(1, size + 1))


def of_sets(shift: float, count: int, generator: np.random.Generator, resampler: Resampler) -> Draw:
    real, generated = (features(count, 16, x, generator) for x in (0, shift))
    subsets = resampler.subsets(count), resampler.subsets(count)
    draw: Draw = {"frechet": frechet.jackknifed(real, generated, subsets)}
    if count > max(NEIGHBOURS.values()):
        draw |= Manifolds(real, generated, NEIGHBOURS, subsets).estimates()
        draw["mauve"] = mauve.jackknifed(real, generated, subsets, resampler.seed)
    return draw


def of_images(shift: float, count: int, generator: np.random.Generator, _: Resampler) -> Draw:
    real, generated = (features(count, 128, x, generator) for x in (0, shift))
    gaussians = frechet.Gaussian(real, ""), frechet.Gaussian(generated, "")
    draw: Draw = {"fid": image_scores.fid_score(*gaussians, real, generated)}
    draw |= image_scores.Samples(real, generated, ["kid"], 0).scores
    if count >= 100:
        draw["fd_infinity"] = image_scores.infinity_score(real[:, :16], generated[:, :16], 0)
    if count >= image_scores.SPLITS:
        logits = 4 * generated * np.sqrt(np.arange(1, 129))
        draw["is"] = image_scores.is_score(scipy.special.softmax(logits, axis=1))
    return draw


def simulate(family: Callable, count: int, seeds: range) -> list[dict[str, Score]]:
    """Each draw is tested against the one before, which is an equally good system."""
    generator, resampler = np.random.default_rng([count, seeds.start]), Resampler(seed=seeds.start)
    before, found = family(count, generator, resampler), []
    for _ in seeds:
        draw = family(count, generator, resampler)
        found.append(
            {x: y if isinstance(y, Score) else y.score(before[x]) for x, y in draw.items()}
        )
        before = draw
    return found


def unequal(count: int, generator: np.random.Generator) -> float | None:
    few, many = (Resampler().mean(generator.gamma(2, size=size)) for size in (count, 10 * count))
    return few.p_value(many)


def summary(scores: list[Score]) -> str:
    truth = np.mean([score.value for score in scores])
    held = [score.low <= truth <= score.high for score in scores if score.low is not None]
    alarms = [score.p_value < 0.05 for score in scores if score.p_value is not None]
    return ", ".join(f"{100 * np.mean(each):.1f}" if each else "none" for each in (held, alarms))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--simulations", type=int, default=2000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5, 20, 100, 1000])
    parser.add_argument("--only", default="", help="how a family's name starts")
    arguments = parser.parse_args()
    families = {
        "lines": functools.partial(of_lines, arguments.data),
        "words": functools.partial(of_words, arguments.data),
        "sets, alike": functools.partial(of_sets, 0),
        "sets, apart": functools.partial(of_sets, 0.4),
        "images, alike": functools.partial(of_images, 0),
        "images, apart": functools.partial(of_images, 0.4),
    }
    parts = [range(start, start + 50) for start in range(0, arguments.simulations, 50)]
    print("Coverage and false alarms, in per cent, at", arguments.sizes)
    with multiprocessing.get_context("spawn").Pool() as pool:
        for name, family in families.items():
            cells = collections.defaultdict(list)
            for count in arguments.sizes if name.startswith(arguments.only) else []:
                runs = pool.map(functools.partial(simulate, family, count), parts)
                draws = [draw for run in runs for draw in run]
                for metric in draws[0]:
                    cells[metric].append(f"{count}: {summary([draw[metric] for draw in draws])}")
            for metric, row in cells.items():
                print(f"{name}: {metric} |", " | ".join(row), flush=True)
    if "unequal".startswith(arguments.only):
        generator = np.random.default_rng(0)
        p_values = np.array([unequal(100, generator) for _ in range(arguments.simulations)])
        print(f"unequal: a mean of 100 lines against 1,000 | {100 * np.mean(p_values < 0.05):.1f}")


if __name__ == "__main__":
    main()
