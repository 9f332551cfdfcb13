"""Models side by side on the same prompts, as before and after tuning."""

import dataclasses
import heapq
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import sacrebleu

from tfseqgen import samplers
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.texts import Texts, spread_rows
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError, LostTextWarning, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, masked_scores, prompts_for, samples_for
from tfseqgen.results.labels import Label
from tfseqgen.results.resampling import Estimate, Resampler, tested_against_first, too_few_notes
from tfseqgen.results.result import Example, Result
from tfseqgen.scoring.model_labels import label_of, main_metrics
from tfseqgen.scoring.model_measures import perplexity_of
from tfseqgen.scoring.model_verdict import aim_of, verdict_on_models
from tfseqgen.scoring.ngrams import NgramTable
from tfseqgen.scoring.overlap import sentence_chrf
from tfseqgen.scoring.references import References, rows_by_source

CHANGED_MOST = "The outputs that changed most"
_MOST_CHANGED = 20
_EXAMPLES = 3
_FEWEST_DISTINCT_SOURCES = 30


def compare_models(
    models: Mapping[str, Generator],
    texts: Texts | Examples,
    references: Texts | None = None,
    *,
    reward: Reward | None = None,
    judges: Mapping[str, Reward] | None = None,
    max_length: int | None = None,
    seed: int = 0,
) -> Result:
    """Compare models' greedy and sampled outputs for the same prompts, each against the first's.

    For each way it gives the `reward`, the mean `words`, the share of `distinct` outputs, their
    `distinct_2` and, with references, their `chrf`. The references' `perplexity` shows what tuning
    has cost, and their own scores are the control. The verdict is on the last model.

    Rows that share a source are that source's references for `chrf`. They count once, as their
    first row, unless that would leave fewer than 30.

    Args:
        models: by name. `model.frozen_copy()` keeps one as it was.
        texts: the prompts or, for language models, real texts; or what `text.read_table` gives.
            A prompt may be a list of messages. In conversations that end with the assistant, each
            of its turns is a reference.
        judges: further rewards by name, such as ones that took no part in training.
        max_length: a limit on the outputs' tokens.
    """
    return ModelComparison(
        models, texts, references, reward=reward, judges=judges, max_length=max_length, seed=seed
    ).result()


class ModelComparison:
    """The work of `compare_models`. The constructor generates and measures.

    Attributes:
        estimates: by the model, and then by the metric.
        count: the number of lines.
        percentages: the rewards that are a metric such as BLEU, and are shown on its scale.
        aim: the metric that the verdict goes by, if there are two models or more and any suits.
    """

    def __init__(
        self,
        models: Mapping[str, Generator],
        texts: Texts | Examples,
        references: Texts | None = None,
        *,
        reward: Reward | None,
        judges: Mapping[str, Reward] | None,
        max_length: int | None,
        seed: int,
    ) -> None:
        if not models or not all(isinstance(model, Generator) for model in models.values()):
            raise InputError("models must map names to one or more Seq2Seq or LanguageModel")
        if len({model.is_conditional for model in models.values()}) > 1:
            raise InputError("a conditional model does not compare with one for plain texts")
        examples = examples_for(next(iter(models.values())), texts, references)
        examples, self._references = one_row_per_source(examples)
        self.count, self._given = len(examples), samples_for(examples, [])
        self._resampler = Resampler(seed=require_count("seed", seed, minimum=0))
        self._rewards = {} if reward is None else {"reward": reward}
        self._rewards |= {f"judge_{name}": judge for name, judge in (judges or {}).items()}
        self.percentages = [x for x, y in self._rewards.items() if getattr(y, "is_metric", False)]

        prompts = list(prompts_for(examples))
        sources = None if isinstance(examples, PlainTexts) else prompts
        ways = {"greedy": samplers.Greedy(), "sampled": samplers.Random(seed=seed)}
        if sources is None:  # A language model has one greedy output.
            del ways["greedy"]
        self.estimates: dict[str, dict[str, Estimate]] = {name: {} for name in models}
        self._shown = {"prompt": sources} if sources else {}
        for name, model in models.items():
            for way, sampler in ways.items():
                with warnings.catch_warnings(action="ignore", category=LostTextWarning):
                    outputs = model.generate(prompts, sampler=sampler, max_length=max_length)
                self.estimates[name].update(self._measure(way, outputs))
                self._shown.setdefault(name, outputs)
            if isinstance(examples, Pairs | PlainTexts):
                statistics = np.column_stack(model.log_prob_and_tokens(examples))
                perplexity = self._resampler.summed(statistics, perplexity_of)
                self.estimates[name]["perplexity"] = perplexity

        first, *others = self.estimates.values()
        repeats = sources is not None and len(set(sources)) < len(sources)
        self.aim = aim_of(first, others[-1], repeats_sources=repeats) if others else None

    def result(self) -> Result:
        controls = {}
        if self._given.references is not None:
            own = self._measure("sampled", self._given.references)
            controls["references"] = {x: y.score() for x, y in own.items() if x != "sampled_chrf"}
        outputs = [
            Example(0.0, {name: lines[row] for name, lines in self._shown.items()})
            for row in range(min(_EXAMPLES, self.count))
        ]
        examples, names = {}, list(self.estimates)
        if changed := _most_changed(self._shown, names[0], names[-1]):
            examples[CHANGED_MOST] = changed
        examples["Outputs"] = outputs
        systems, notes = tested_against_first(self.estimates), too_few_notes(self.count, "lines")
        verdict = None
        if self.aim is not None:
            verdict = verdict_on_models(
                self.estimates, self.aim, self.count, "lines", self.percentages
            )
        labels = {metric: label_of(metric, self.percentages) for metric in systems[names[0]]}
        return Result(
            systems,
            controls,
            {"lines": self.count},
            notes,
            examples,
            verdict,
            headline={metric: [] for metric in main_metrics(labels, str(verdict))},
            labels=labels,
            title="Comparison of models",
        )

    def _measure(self, way: str, outputs: list[str]) -> dict[str, Estimate]:
        samples = dataclasses.replace(self._given, outputs=outputs)
        measures = _measure(samples, self._references, self._rewards, self._resampler)
        return {f"{way}_{name}": estimate for name, estimate in measures.items()}


def examples_for(model: Generator, texts: Texts | Examples, references: Texts | None) -> Examples:
    """Return the user's texts as the type of examples that suits the model."""
    examples = as_examples(
        texts, references, single=Prompts if model.is_conditional else PlainTexts
    )
    if isinstance(examples, Conversations):
        examples = examples.turns()
    if not len(examples):
        raise InputError("there are no texts to compare the models on")
    if not model.is_conditional and not isinstance(examples, PlainTexts):
        if isinstance(examples, Pairs):
            raise InputError("language models are compared on one sequence of real texts")
        return PlainTexts(examples.inputs)
    return examples


def one_row_per_source(examples: Examples) -> tuple[Examples, References]:
    """Return the rows to compare models on and, for pairs, all the references of each row's source.

    Rows that share a source get one greedy output, and would count as independent evidence. With
    few distinct sources every row stays, since each draws a sample of its own.
    """
    if not isinstance(examples, Pairs):
        return examples, []
    groups, targets = rows_by_source(examples.sources), list(examples.targets)
    references_of: dict[int, list[str]] = {}
    for rows in groups:
        references = list(dict.fromkeys(targets[row] for row in rows))
        kept = rows[:1] if len(groups) >= _FEWEST_DISTINCT_SOURCES else rows
        references_of |= dict.fromkeys(kept, references)
    kept = sorted(references_of)
    return examples.select(np.array(kept)), [references_of[row] for row in kept]


def at_most_sources(examples: Examples, count: int) -> Examples:
    """Return examples that `compare_models` takes as `count` lines at most, evenly spaced.

    A source that counts once keeps all its rows, which are its references.
    """
    groups = rows_by_source(examples.inputs)
    if not isinstance(examples, Pairs) or len(groups) < _FEWEST_DISTINCT_SOURCES:
        groups = [[row] for row in range(len(examples))]
    chosen = spread_rows(len(groups), count)
    return examples.select(np.array([row for index in chosen for row in groups[index]]))


def _most_changed(shown: Mapping[str, Sequence[str]], first: str, last: str) -> list[Example]:
    chrf, changed = sacrebleu.CHRF(), {}
    for texts in zip(*shown.values(), strict=True):
        row = dict(zip(shown, texts, strict=True))
        if row[first] != row[last]:
            score = chrf.sentence_score(row[last], [row[first]]).score
            changed[texts] = Example(score, row, measure=Label("chrF between the two"))
    return heapq.nsmallest(_MOST_CHANGED, changed.values(), key=lambda example: example.score)


def _measure(
    samples: Samples, references: References, rewards: Mapping[str, Reward], resampler: Resampler
) -> dict[str, Estimate]:
    outputs, count = samples.outputs, len(samples)
    table = NgramTable(outputs, 2)
    _, text_ids = np.unique(np.array(outputs, object), return_inverse=True)
    measures: dict[str, Estimate] = {
        name: resampler.mean(masked_scores(reward, samples)) for name, reward in rewards.items()
    }
    measures["words"] = resampler.mean(table.lengths)
    distinct = resampler.whole(count, lambda rows: len(set(text_ids[rows])) / rows.sum())
    measures["distinct"] = dataclasses.replace(distinct, share_of=count)
    measures["distinct_2"] = resampler.whole(count, lambda rows: table.distinct(rows, 2))
    if references:
        measures["chrf"] = resampler.mean(sentence_chrf(outputs, references))
    return measures
