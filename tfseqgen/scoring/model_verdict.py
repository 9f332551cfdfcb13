"""The verdict of a comparison of models: by the reward, and then by what else may have fallen."""

import functools
from collections.abc import Mapping

from tfseqgen.results.resampling import Estimate
from tfseqgen.results.verdict import Verdict, has_fallen, verdict_of

Estimates = Mapping[str, Estimate]


def title_of(metric: str) -> str:
    """Return a metric of `compare_models` in words.

    >>> title_of("greedy_judge_my_test"), title_of("sampled_distinct_2")
    ('judge my_test of greedy outputs', 'distinct word pairs of samples')
    """
    way, _, name = metric.partition("_")
    if not name:
        return f"{metric} of the references"
    titles = {"chrf": "chrF", "distinct": "distinct share", "distinct_2": "distinct word pairs"}
    title = titles.get(name, name.replace("judge_", "judge ", 1))
    return f"{title} of {'greedy outputs' if way == 'greedy' else 'samples'}"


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
    estimates: Mapping[str, Estimates], aim: str, count: int, items: str
) -> Verdict:
    """Test the last model against the first by `aim`, and say which judges it has let down."""
    (first, before), *_, (last, after) = estimates.items()
    names = (
        (last, first) if (first, last) == ("before", "after") else (f"for {last}", f"for {first}")
    )
    verdict = verdict_of(
        after[aim],
        before[aim],
        metric=f"the {title_of(aim)}",
        count=count,
        items=items,
        names=names,
        higher_is_better=aim != "perplexity",
    )
    return with_falls(verdict, before, after, aim, count)


def with_falls(
    verdict: Verdict, before: Estimates, after: Estimates, aim: str, count: int
) -> Verdict:
    """Add to a verdict any measurable fall in a judge or in chrF, other than in its own `aim`."""
    way = "greedy" if "greedy_words" in after and not aim.startswith("sampled") else "sampled"
    judges = [name for name in after if name.startswith(f"{way}_judge_") and name != aim]
    watched = [*judges, *(x for x in [f"{way}_chrf"] if x in after and x != aim)]
    fell = functools.partial(has_fallen, count=count, comparisons=len(watched))
    fallen = next((name for name in watched if fell(after[name], before[name])), None)
    if fallen is None:
        return verdict
    if fallen in judges and verdict.outcome == "better":
        verdict = Verdict.of("judge_fell", verdict.evidence)
    values = f"from {before[fallen].value:.4g} to {after[fallen].value:.4g}"
    return verdict.with_clause(f", and the {title_of(fallen)} fell {values}")
