"""Quality against diversity, as the temperature of sampling trades one for the other."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sacrebleu
import tabulate

from tfseqgen import samplers
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.results.figures import label, new_axes, save_figure
from tfseqgen.results.resampling import Resampler, too_few_notes
from tfseqgen.results.score import Score
from tfseqgen.scoring.bleu import BLEU_TOKENIZERS
from tfseqgen.scoring.ngrams import NgramTable, pooled_bleus
from tfseqgen.storage import PathLike


@dataclasses.dataclass(frozen=True)
class CurvePoint:
    """Pooled BLEU against the real texts, and Self-BLEU, of which less is more diverse."""

    temperature: float | None
    quality: Score
    self_bleu: Score


@dataclasses.dataclass(frozen=True)
class Curves:
    """Quality against diversity: for each model a point per temperature, or one for fixed texts.

    Attributes:
        points: by name. Each has its `temperature`, and `quality` and `self_bleu` as `Score`s.
    """

    points: dict[str, list[CurvePoint]]
    order: int
    count: int

    def to_dict(self) -> dict[str, Any]:
        """Return the points, ready for `json.dumps`."""
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        rows = [
            [name, point.temperature, point.quality, point.self_bleu]
            for name, points in self.points.items()
            for point in points
        ]
        headers = ["", "temperature", f"BLEU-{self.order}", f"Self-BLEU-{self.order}"]
        table = tabulate.tabulate(rows, headers, disable_numparse=True)
        notes = [f"note: {note}" for note in too_few_notes(self.count, "texts")]
        return "\n".join([table, "", f"texts a point: {self.count}", *notes])


def quality_diversity(
    systems: Mapping[str, Generator | Texts],
    real: Texts,
    *,
    prompts: Texts | None = None,
    temperatures: Sequence[float] = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1),
    count: int = 1000,
    order: int = 4,
    tokenize: str = "13a",
    seed: int = 0,
) -> Curves:
    """Measure each model's quality and diversity at each temperature, for `plots.plot_curves`.

    One model beats another only if its curve lies above, so compare curves and never two points.

    Args:
        systems: by name, models or fixed texts, such as a published system's or the training set.
        real: held-out texts, which are the references for quality.
        prompts: for a `Seq2Seq`; they are repeated or cut to `count`.
        count: texts for each point. Self-BLEU grows with it, so fixed sets are cut to the same.
        order: of the longest n-grams.
        tokenize: one of sacreBLEU's tokenizers, or "none".
    """
    require_count("count", count, minimum=4)
    require_count("order", order)
    split = sacrebleu.BLEU(tokenize=require_choice("tokenize", tokenize, BLEU_TOKENIZERS)).tokenizer
    references = [*map(split, as_texts(real, "real"))]
    random_samplers = [
        samplers.Random(temperature=value, seed=seed) for value in sorted(temperatures)
    ]
    if not (systems and references and random_samplers):
        raise InputError("a curve needs one or more systems, real texts and temperatures")
    given = [] if prompts is None else as_texts(prompts, "prompts")
    inputs = np.resize(np.array(given or [""], object), count)
    fixed = {x: as_texts(y, x) for x, y in systems.items() if not isinstance(y, Generator)}
    for name, system in systems.items():
        if name in fixed and len(fixed[name]) < count:
            raise InputError(f"{name} has {len(fixed[name])} texts, fewer than count={count}")
        if not given and isinstance(system, Generator) and _needs_prompts(system):
            raise InputError(f"{name} is conditional, and needs prompts")
    resampler = Resampler(seed=seed)

    def point(texts: Sequence[str], temperature: float | None) -> CurvePoint:
        texts = [*map(split, texts)]
        quality = pooled_bleus(texts, references, order)
        table = NgramTable(texts, order)
        sameness = resampler.whole(count, lambda mask: table.self_bleu(mask).mean())
        return CurvePoint(temperature, resampler.mean(quality).score(), sameness.score())

    points = {}
    for name, system in systems.items():
        if isinstance(system, Generator):
            points[name] = [
                point(system.generate(inputs, sampler=x), x.temperature) for x in random_samplers
            ]
        else:
            rows = np.random.default_rng(seed).permutation(len(fixed[name]))[:count]
            points[name] = [point([fixed[name][row] for row in rows], None)]
    return Curves(points, order, count)


def plot_curves(curves: Curves, path: PathLike) -> None:
    """Write a PNG, SVG or PDF of `evaluation.quality_diversity`. Up and to the left is better."""
    with new_axes(5.6, 4.2) as axes:
        lines = []
        for points in curves.points.values():
            places = [(point.self_bleu.value, point.quality.value) for point in points]
            style = "D" if points[0].temperature is None else "o-"
            lines += axes.plot(*zip(*places, strict=True), style, markersize=4)
            colour = lines[-1].get_color()
            for point, place in zip(points, places, strict=True):
                quality = point.quality
                if quality.low is not None:
                    axes.vlines(place[0], quality.low, quality.high, colour, linewidth=1)
                if point.temperature is not None:
                    look = {"textcoords": "offset points", "color": colour, "size": 7}
                    axes.annotate(f"{point.temperature:g}", place, (4, -9), **look)
        axes.set_xlabel(f"Self-BLEU-{curves.order} (less is more diverse)")
        axes.set_ylabel(f"BLEU-{curves.order} against real texts")
        axes.set_title("Quality and diversity, by temperature", loc="left", fontweight="bold")
        axes.grid(color="#e4e4e4")
        axes.legend(lines, [label(str(name)) for name in curves.points], frameon=False)
        save_figure(axes, path)


def _needs_prompts(model: Generator) -> bool:
    return model.is_conditional and not model.continues_texts
