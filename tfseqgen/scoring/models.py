"""Models side by side on the same prompts, as before and after tuning."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import sacrebleu

from tfseqgen import samplers
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError, LostTextWarning, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, checked_scores
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.results.result import Example, Result
from tfseqgen.scoring.ngrams import NgramTable
from tfseqgen.text.examples import Pairs
from tfseqgen.text.texts import Texts

_EXAMPLES = 3


def compare_models(
    models: Mapping[str, Generator],
    texts: Texts,
    references: Texts | None = None,
    *,
    reward: Reward | None = None,
    seed: int = 0,
) -> Result:
    """Each model's greedy and sampled outputs for the same prompts, tested against the first's.

    For each way it gives the `reward`, the mean `words`, the share of `distinct` outputs, their
    `distinct_2` and, with references, their `chrf`. The references' `perplexity` shows what tuning
    has cost, and their own scores are the control.

    Args:
        models: by name. `model.frozen_copy()` keeps one as it was.
        texts: the prompts or, for language models, real texts.
    """
    if not models or not all(isinstance(model, Generator) for model in models.values()):
        raise InputError("models must map names to one or more Seq2Seq or LanguageModel")
    examples = as_examples(texts, references)
    if not len(examples):
        raise InputError("there are no texts to compare the models on")
    if len({model.is_conditional for model in models.values()}) > 1:
        raise InputError("a conditional model does not compare with one for plain texts")
    sources: Any = examples.inputs
    targets: Any = examples.targets if isinstance(examples, Pairs) else None
    if not next(iter(models.values())).is_conditional:
        if targets is not None:
            raise InputError("language models are compared on one sequence of real texts")
        sources, targets = None, sources
    resampler = Resampler(1000, require_count("seed", seed, minimum=0))
    ways = {"greedy": samplers.Greedy(), "sampled": samplers.Random(seed=seed)}
    if sources is None:  # A language model has one greedy output.
        del ways["greedy"]

    def measure(way: str, outputs: list[str]) -> dict[str, Estimate]:
        samples = Samples(outputs=outputs, sources=sources, references=targets)
        return {f"{way}_{x}": y for x, y in _measure(samples, reward, resampler).items()}

    estimates: dict[str, dict[str, Estimate]] = {name: {} for name in models}
    shown = {"prompt": sources} if sources else {}
    for name, model in models.items():
        for way, sampler in ways.items():
            with warnings.catch_warnings(action="ignore", category=LostTextWarning):
                outputs = model.generate(sources or [""] * len(targets), sampler=sampler)
            estimates[name].update(measure(way, outputs))
            shown.setdefault(name, outputs)
        if targets is not None:
            lengths = [len(ids) + 1 for ids in model.target_tokenizer.encode(targets)]
            log_probs = model.log_prob(sources, targets) if sources else model.log_prob(targets)
            statistics = np.column_stack([log_probs, np.minimum(lengths, model.max_length)])
            estimates[name]["perplexity"] = resampler.summed(
                statistics, lambda sums: np.exp(-sums[0] / sums[1])
            )

    first = next(iter(estimates.values()))
    systems = {
        name: {x: y.score(None if own is first else first[x]) for x, y in own.items()}
        for name, own in estimates.items()
    }
    controls = {}
    if targets is not None:
        own = measure("sampled", targets)
        controls["references"] = {x: y.score() for x, y in own.items() if x != "sampled_chrf"}
    rows = range(min(_EXAMPLES, len(examples)))
    outputs_shown = [
        Example(0.0, {name: lines[row] for name, lines in shown.items()}) for row in rows
    ]
    return Result(systems, controls, {"lines": len(examples)}, [], {"Outputs": outputs_shown})


def _measure(samples: Samples, reward: Reward | None, resampler: Resampler) -> dict[str, Estimate]:
    outputs, count = samples.outputs, len(samples)
    table, kinds = NgramTable(outputs, 2), np.unique(np.array(outputs, object), return_inverse=True)
    found = {} if reward is None else {"reward": resampler.mean(checked_scores(reward, samples))}
    found["words"] = resampler.mean(table.lengths)
    found["distinct"] = resampler.whole(count, lambda some: len(set(kinds[1][some])) / some.sum())
    found["distinct_2"] = resampler.whole(count, lambda some: table.distinct(some, 2))
    if samples.sources is not None and samples.references is not None:
        chrf = sacrebleu.CHRF()
        pairs = zip(outputs, samples.references, strict=True)
        found["chrf"] = resampler.mean([chrf.sentence_score(x, [y]).score for x, y in pairs])
    return found
