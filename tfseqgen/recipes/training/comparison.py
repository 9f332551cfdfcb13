"""The scores of a model before and after `train` has trained it further."""

from collections.abc import Mapping

import tabulate

from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Sides
from tfseqgen.scoring.validation import GeneratedScores

# By the data ("new" or "old"), and then by the metric.
Scores = dict[str, dict[str, float]]
METRIC_NAMES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge": "ROUGE-L",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "bertscore": "BERTScore",
    "similarity": "similarity",
    "frechet": "Fréchet distance",
    "density": "density",
    "coverage": "coverage",
    "mauve": "MAUVE",
    "output_perplexity": "the outputs' perplexity",
    "accuracy": "next-token accuracy",
    "loss": "loss",
}


def measure(model: Generator, data: Mapping[str, Sides], metric: str | None) -> Scores:
    """Score a model on each set of texts. Perplexity is left out, since new words change it."""
    scores = {}
    for name, sides in data.items():
        if len(sides) == 2 and model.is_conditional:
            metrics = ["bleu", "chrf", *([metric] if metric and "rouge" in metric else [])]
            scores[name] = GeneratedScores(sides[0], sides[1], metrics).measure(model)
        else:
            if not model.compiled:
                model.compile()
            texts = sides if model.is_conditional else sides[-1:]
            scores[name] = {"accuracy": 100 * model.evaluate(*texts, return_dict=True)["accuracy"]}
    return scores


def comparison_table(before: Scores, after: Scores) -> str:
    """Return the two sets of scores side by side."""
    rows = [
        [f"{METRIC_NAMES[metric]}, {data} data", before[data][metric], value]
        for data, scores in after.items()
        for metric, value in scores.items()
        if metric in before[data]
    ]
    return tabulate.tabulate(rows, ["", "before", "after"], floatfmt=".1f")
