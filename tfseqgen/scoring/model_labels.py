"""The metrics of `compare_models` in words, and which of them matter most."""

from collections.abc import Collection, Mapping

from tfseqgen.results.labels import HIGHER_IS_BETTER, LOWER_IS_BETTER, Label

_WAYS = {"greedy": "greedy outputs", "sampled": "samples"}
_LABELS = {
    "reward": Label("reward of {}", HIGHER_IS_BETTER),
    "words": Label("length of {}", "the mean, in words"),
    "distinct": Label("share of distinct {}", "higher is more varied", is_percent=True),
    "distinct_2": Label("distinct word pairs in {}", "higher is more varied", is_percent=True),
    "chrf": Label("chrF of {}", f"0 to 100; {HIGHER_IS_BETTER}"),
}


def label_of(metric: str, percentages: Collection[str] = ()) -> Label:
    """Return the label of a metric of `compare_models`.

    >>> label_of("greedy_judge_my_test").title, label_of("sampled_distinct_2").title
    ('judge my_test on greedy outputs', 'distinct word pairs in samples')

    Args:
        percentages: the rewards that are a metric such as BLEU, as "reward" or "judge_NAME".
    """
    if metric == "perplexity":
        return Label("perplexity of the references", LOWER_IS_BETTER)
    way, _, name = metric.partition("_")
    if name.startswith("judge_"):
        title = f"judge {name.removeprefix('judge_')} on {_WAYS[way]}"
        return Label(title, HIGHER_IS_BETTER, name in percentages)
    label = _LABELS[name]
    return Label(
        label.title.format(_WAYS[way]), label.meaning, label.is_percent or name in percentages
    )


def main_metrics(labels: Mapping[str, Label], verdict: str) -> list[str]:
    """Return what the verdict names, in its order, then the rewards and what tuning has cost."""
    places = {metric: verdict.find(f"the {label.title} ") for metric, label in labels.items()}
    named = sorted((metric for metric in labels if places[metric] >= 0), key=places.__getitem__)
    way = "greedy" if "greedy_words" in labels else "sampled"
    usual = ("greedy_reward", "sampled_reward", f"{way}_judge_", f"{way}_chrf", f"{way}_words")
    others = [x for start in (*usual, "perplexity") for x in labels if x.startswith(start)]
    return list(dict.fromkeys([*named, *others]))
