"""The verdict of a comparison of models: by the reward, and then by what else may have fallen."""

import functools
from collections.abc import Collection, Mapping

from tfseqgen.results.resampling import Estimate
from tfseqgen.results.verdict import Verdict, has_fallen, verdict_of
from tfseqgen.scoring.model_labels import label_of

Estimates = Mapping[str, Estimate]


def aim_of(before: Estimates, after: Estimates, *, repeats_sources: bool) -> str | None:
    """Return the metric that models are judged by: the reward, a judge, chrF or the perplexity.

    Greedy outputs count, as they are what `generate` writes. Samples count where those are the same
    for both models, or are no independent evidence.
    """
    names = [name.removeprefix("sampled_") for name in after if name.startswith("sampled_")]
    aims = [name for name in names if name in ("reward", "chrf") or name.startswith("judge_")]
    if not aims:
        return "perplexity" if "perplexity" in after else None
    greedy = f"greedy_{aims[0]}"
    differs = greedy in after and after[greedy].value != before[greedy].value
    return greedy if differs and not repeats_sources else f"sampled_{aims[0]}"


def verdict_on_models(
    estimates: Mapping[str, Estimates],
    aim: str,
    count: int,
    items: str,
    percentages: Collection[str] = (),
) -> Verdict:
    """Test the last model against the first by `aim`, and say which judges it has let down.

    Args:
        percentages: `ModelComparison.percentages`.
    """
    label = label_of(aim, percentages)
    (first, before), *_, (last, after) = estimates.items()
    names = (
        (last, first) if (first, last) == ("before", "after") else (f"for {last}", f"for {first}")
    )
    verdict = verdict_of(
        after[aim],
        before[aim],
        metric=f"the {label.title}",
        count=count,
        items=items,
        names=names,
        higher_is_better=aim != "perplexity",
        is_percent=label.is_percent,
    )
    return with_falls(verdict, before, after, aim, count, percentages)


def with_falls(
    verdict: Verdict,
    before: Estimates,
    after: Estimates,
    aim: str,
    count: int,
    percentages: Collection[str] = (),
) -> Verdict:
    """Add to a verdict any measurable fall in a judge or in chrF, other than in its own `aim`."""
    way = "greedy" if "greedy_words" in after and not aim.startswith("sampled") else "sampled"
    judges = [name for name in after if name.startswith(f"{way}_judge_") and name != aim]
    watched = [*judges, *(x for x in [f"{way}_chrf"] if x in after and x != aim)]
    fell = functools.partial(has_fallen, count=count, comparisons=len(watched))
    fallen = [name for name in watched if fell(after[name], before[name])]
    fallen_judges = [name for name in fallen if name in judges]
    if fallen_judges and verdict.outcome == "better":
        verdict = Verdict.of("judge_fell", verdict.evidence)
    for name in fallen_judges or fallen:
        label = label_of(name, percentages)
        values = f"from {label.spell(before[name].value)} to {label.spell(after[name].value)}"
        verdict = verdict.with_clause(f", and the {label.title} fell {values}")
    return verdict
