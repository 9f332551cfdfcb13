"""What `train` adds when it starts from a model: room for new words, and scores to compare."""

import warnings
from collections.abc import Mapping

import tabulate

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.errors import InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.growth import grow_vocabulary
from tfseqgen.recipes.corpus import Sides
from tfseqgen.recipes.job import Job
from tfseqgen.scoring.validation import GeneratedScores

# By the data ("new" or "old"), and then by the metric.
Scores = dict[str, dict[str, float]]
NAMES = {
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
_PROBES = 1000
_LOWEST_SHARE = 0.05
_STEPS_AT_FULL_RATE = 40


def with_new_words(model: Generator, training: Sides, job: Job) -> Generator:
    if not model.has_built_backbone:
        _warn_of_unknown_targets(model, training)
        return model
    grown = grow_vocabulary(model, *training)
    before, after = (
        sum(each.vocabulary_size for each in set(x.tokenizers())) for x in (model, grown)
    )
    if after > before:
        job.note(f"The vocabulary grows by {after - before} tokens, to {after}.")
    return grown


def further_rate(model: Generator, steps: int | None) -> float:
    """A new model's rate would wipe out what this one knows, unless the run is very short."""
    share = _LOWEST_SHARE if steps is None else max(_STEPS_AT_FULL_RATE / steps, _LOWEST_SHARE)
    return min(share, 1) * float(model.default_optimizer().learning_rate.numpy())


def measure(model: Generator, data: Mapping[str, Sides], metric: str | None) -> Scores:
    """In measures that a change of vocabulary leaves comparable, which perplexity is not."""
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
    rows = [
        [f"{NAMES[metric]}, {data} data", before[data][metric], value]
        for data, scores in after.items()
        for metric, value in scores.items()
        if metric in before[data]
    ]
    return tabulate.tabulate(rows, ["", "before", "after"], floatfmt=".1f")


def _warn_of_unknown_targets(model: Generator, training: Sides) -> None:
    rows = model.target_tokenizer.encode(training[-1][:: len(training[-1]) // _PROBES + 1])
    if any(UNKNOWN_ID in ids for ids in rows):
        message = "the targets have words that the model lacks, and its own backbone cannot grow"
        warnings.warn(message, InputWarning, stacklevel=2)
