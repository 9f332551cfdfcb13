"""Which metric a comparison of texts is judged by, its verdict, and the rows that support it."""

from collections.abc import Iterator, Mapping, Sequence

from tfseqgen.results.verdict import FEWEST_TO_TEST, SIGNIFICANCE, Verdict, verdict_of
from tfseqgen.scoring.baselines import COPY, UNRELATED, Baseline
from tfseqgen.scoring.metric_names import JSON_METRICS, METRICS, Metric
from tfseqgen.scoring.model_measures import Measures

# Unless the user names metrics, the first of these that was measured is the main one.
_LEADING = (
    *("accuracy", "bertscore", "chrf", "bleu", "rouge_l", "mauve", "pooled_bleu", "frechet"),
    *("perplexity", "source_similarity", "classifier_score"),
)
_DIVERSITY = ("distinct_2", "self_bleu", "repeated")
_BY_A_MODEL = ("accuracy", "bertscore", "mauve", "perplexity", "source_similarity")
_MOST_SHOWN = 3


def leading_metrics(measured: Measures, *, with_rouge: bool) -> list[Metric]:
    """Return the few metrics to show by default, the main one first.

    Each model that the user gave has one among them.
    """
    names = [name for name in (*JSON_METRICS, *_LEADING) if name in measured][:_MOST_SHOWN]
    if (
        not {"bleu", "json_valid"} & measured.keys()
    ):  # Without references, quality means little apart from diversity.
        names = [*names[: _MOST_SHOWN - 1], *_DIVERSITY][:_MOST_SHOWN]
    names += [
        *_BY_A_MODEL,
        *(("rouge_1", "rouge_2", "rouge_l", "rouge_lsum") if with_rouge else ()),
    ]
    return [METRICS[name] for name in dict.fromkeys(names) if name in measured]


def judged(
    metrics: Sequence[Metric],
    systems: Mapping[str, Measures],
    counts: Mapping[str, int],
    baselines: Sequence[Baseline],
    *,
    are_named: bool,
) -> tuple[Verdict, dict[str, list[str]]]:
    """Return the verdict on the first metric that has a direction, and `Result.headline`.

    Args:
        counts: each system's number of outputs.
        are_named: whether the user chose the metrics.
    """
    first, *others = systems
    headline: dict[str, list[str]] = {metric.name: [] for metric in metrics}
    usable = [x for x in metrics if all(x.name in measures for measures in systems.values())]
    metric = next((x for x in usable if x.higher_is_better is not None), None)
    if metric is None:
        return Verdict.of("untested", "none of these metrics ranks the outputs"), headline
    if metric.name in _DIVERSITY and not are_named:  # Random words would win.
        evidence = "diversity is all that can be measured without references, real texts or a model"
        return Verdict.of("untested", evidence), headline
    headline = {metric.name: [], **headline}
    rivals = [baseline for baseline in baselines if metric.name in baseline.measures]
    if getattr(metric.function, "favours_a_copy", False):
        rivals = [baseline for baseline in rivals if baseline.name != COPY]
    sign = 1 if metric.higher_is_better else -1

    def standing_in(baseline: Baseline) -> tuple[str, Measures]:
        return baseline.at_same_size.get(first, (first, systems[first]))

    def lead_over(baseline: Baseline) -> float:
        ours = standing_in(baseline)[1][metric.name]
        return sign * (ours.value - baseline.measures[metric.name].value)

    if others:
        whole = [baseline for baseline in rivals if not baseline.at_same_size]
        headline[metric.name] = [min(whole, key=lead_over).name] if whole else []
        return _against_first(metric, systems, counts), headline
    if not rivals:
        value = metric.label.spell(systems[first][metric.name].value)
        evidence = f"{metric.title} is {value}, with no baseline or second system to test it by"
        return Verdict.of("untested", evidence), headline
    strongest = min(rivals, key=lead_over)
    name, measures = standing_in(strongest)
    headline[metric.name] = [strongest.name, *([name] if strongest.at_same_size else [])]
    verdict = verdict_of(
        measures[metric.name],
        strongest.measures[metric.name],
        metric=metric.title,
        count=strongest.count,
        names=(f"for {first}", f'for the baseline "{strongest.name}"'),
        higher_is_better=sign > 0,
        is_percent=metric.label.is_percent,
    )
    return verdict, headline


def notes_on_order(systems: Mapping[str, Measures], baselines: Sequence[Baseline]) -> Iterator[str]:
    """Yield a note for each system whose outputs seem to have nothing to do with their lines."""
    for baseline in baselines:
        if baseline.name == UNRELATED and baseline.count >= FEWEST_TO_TEST:
            usual = (name for name in ("json_f1", "chrf") if name in baseline.measures)
            metric = next(usual, next(iter(baseline.measures)))
            chance = baseline.measures[metric]
            for name, measures in systems.items():
                ours = measures[metric]
                if ours.value <= chance.value or (ours.p_value(chance) or 0) >= SIGNIFICANCE:
                    yield (
                        f"{name} scores no better than {UNRELATED} does: if it should, check that "
                        "its rows are in the references' order."
                    )


def _against_first(
    metric: Metric, systems: Mapping[str, Measures], counts: Mapping[str, int]
) -> Verdict:
    """Return the verdict on the best system that beats the first, or else on the most telling."""
    first, *others = systems
    sign, baseline = 1 if metric.higher_is_better else -1, systems[first][metric.name]
    others.sort(key=lambda name: -sign * systems[name][metric.name].value)
    verdicts = []
    for name in others:
        estimate = systems[name][metric.name]
        if counts[name] != counts[first] and estimate.p_value(baseline) is None:
            sizes = f"{counts[name]} lines of {name} and {counts[first]} of {first}"
            verdicts.append(Verdict.of("untested", f"{metric.title} does not compare {sizes}"))
            continue
        verdicts.append(
            verdict_of(
                estimate,
                baseline,
                metric=metric.title,
                count=min(counts[name], counts[first]),
                names=(f"for {name}", f"for {first}"),
                higher_is_better=sign > 0,
                comparisons=len(others),
                is_percent=metric.label.is_percent,
            )
        )
    return next((verdict for verdict in verdicts if verdict.outcome == "better"), verdicts[0])
