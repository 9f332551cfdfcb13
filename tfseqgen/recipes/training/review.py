"""How `train` judges its result: against the starting model, or against a trivial baseline."""

import collections
import dataclasses
import warnings
from collections.abc import Callable

import numpy as np

from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.json_texts import are_json
from tfseqgen.data.learned_sources import source_hashes
from tfseqgen.data.texts import spread
from tfseqgen.errors import InputWarning, LostTextWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.training.selection import Selection
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.results.verdict import Verdict, has_fallen, verdict_of
from tfseqgen.scoring.json_scores import f1_of, field_counts
from tfseqgen.scoring.metric_names import JSON_METRICS
from tfseqgen.scoring.models import at_most_sources
from tfseqgen.scoring.overlap import sentence_chrf
from tfseqgen.scoring.references import References, SourceGroups

# By the data, "new" or "old", and then by the metric.
Estimates = dict[str, dict[str, Estimate]]

_MOST_OLD_SOURCES = 1000
_MOST_BESIDE_A_BASELINE = 300  # Sources. So wide a gap needs few.
_MOST_COUNTED = 20_000  # Training texts, for a baseline.


@dataclasses.dataclass(frozen=True)
class Judgement:
    """A verdict, the scores behind it, and whether the starting weights are the ones to keep."""

    verdict: Verdict
    after: Estimates = dataclasses.field(default_factory=dict)
    keeps_start: bool = False


class Comparison:
    """Scores a trained model before and after its further training, and gives the verdict.

    Args:
        old: examples of the model's earlier task, to show what it forgets.
        changes_tokens: the run trims the vocabulary, so only outputs compare with the start's.

    Attributes:
        before: the starting model's scores.
    """

    def __init__(
        self,
        corpus: Corpus,
        selection: Selection,
        start: Generator,
        old: Examples | None,
        *,
        changes_tokens: bool = False,
    ) -> None:
        self._corpus, self._selection = corpus, selection
        self.before: Estimates = {}
        most = start.backbone.training_defaults.most_compared
        self._data = {}
        if (new := corpus.testing or corpus.choosing) is not None:
            self._data["new"] = new if most is None else at_most_sources(new, most)
        if old is not None:
            self._data["old"] = at_most_sources(old, most or _MOST_OLD_SOURCES)

        # A backbone that limits its comparisons is slow to generate, so it needs to be asked.
        is_asked = old is not None or selection.metric is not None or changes_tokens
        generates = most is None or is_asked
        self._scorers = {}
        for name, examples in self._data.items():
            metrics = [selection.metric] if selection.metric else []
            if generates and isinstance(examples, Pairs):
                others = JSON_METRICS if are_json(examples.targets) else ("bleu", "chrf")
                metrics += [x for x in others if x != selection.name]  # type: ignore[misc]
            if metrics:
                self._scorers[name] = selection.scorer(examples, metrics)

    def score_start(self, start: Generator) -> None:
        """Score the starting model's outputs, before it is adapted to the corpus."""
        self.before = {name: {} for name in self._data}
        for name, scorer in self._scorers.items():
            self.before[name] = scorer.estimates(start)

    def score_adapted_start(self, model: Generator) -> None:
        """Take the starting loss in the tokens that the result will have, so that both compare."""
        for name, examples in self._data.items():
            model.make_room(examples)
            self.before[name] = {"loss": loss_of(model, examples), **self.before[name]}

    def of_unchanged(self) -> Judgement:
        """Return the judgement of a run in which no epoch beat the start."""
        assert self._corpus.choosing is not None
        evidence = (
            f"no epoch beat the starting model on {len(self._corpus.choosing)} held-out "
            f"{self._corpus.unit}s, so its weights are kept"
        )
        return Judgement(Verdict.of("no_change", evidence), self.before, keeps_start=True)

    def judge(self, model: Generator) -> Judgement:
        """Score the result, and test it against the start on the lines that chose nothing."""
        after = {name: {"loss": loss_of(model, x)} for name, x in self._data.items()}
        for name, scorer in self._scorers.items():
            after[name] |= scorer.estimates(model)
        if self._corpus.testing is None:
            verdict = Verdict.of("too_few", self._corpus.lack_of_test())
            return Judgement(self._with_forgetting(verdict, after), after)

        metric = self._selection.metric
        aim = "loss" if metric is None else metric.log_name
        is_higher_better = metric is not None and bool(metric.higher_is_better)
        now, then = after["new"][aim], self.before["new"][aim]
        count = _count_sources(self._data["new"])
        verdict = verdict_of(
            now,
            then,
            metric="the loss" if metric is None else metric.title,
            count=count,
            items=f"held-out {self._corpus.unit}s",
            higher_is_better=is_higher_better,
            is_percent=metric is not None and metric.family == "json",
        )
        if not (now.value > then.value if is_higher_better else now.value < then.value):
            kept = verdict.with_clause(", so the starting weights are kept")
            return Judgement(kept, after, keeps_start=True)
        if aim != "chrf" and (fall := self._fall("new", after)):
            if metric is None:  # The loss was only ever a means to good outputs.
                evidence = (
                    f"chrF {fall}, though {verdict.evidence}, so the starting weights are kept"
                )
                return Judgement(Verdict.of("worse", evidence), after, keeps_start=True)
            if verdict.outcome == "better":
                verdict = Verdict.of("judge_fell", verdict.evidence)
            verdict = verdict.with_clause(f", and chrF {fall}")
        return Judgement(self._with_forgetting(verdict, after), after)

    def _with_forgetting(self, verdict: Verdict, after: Estimates) -> Verdict:
        fall = self._fall("old", after)
        return verdict.with_clause(f"; on the old data, chrF {fall}") if fall else verdict

    def _fall(self, name: str, after: Estimates) -> str | None:
        """Return the words for a measurable fall in chrF on one set of texts, if there is one."""
        if "chrf" not in after.get(name, {}):
            return None
        now, then = after[name]["chrf"], self.before[name]["chrf"]
        if not has_fallen(now, then, _count_sources(self._data[name])):
            return None
        return f"fell from {then.value:.1f} to {now.value:.1f}"


def judge_new_model(model: Generator, corpus: Corpus) -> Judgement:
    """Test a new model against what needs no model, on the held-out lines that chose nothing."""
    if corpus.testing is None:
        return Judgement(Verdict.of("too_few", corpus.lack_of_test()))
    examples = at_most_sources(corpus.testing, _MOST_BESIDE_A_BASELINE)
    model.make_room(examples)
    targets = spread(corpus.training[-1], _MOST_COUNTED)
    is_json = corpus.has_sources and corpus.has_json_targets
    if isinstance(examples, Pairs):
        metric, score = ("field F1", _field_f1) if is_json else ("the mean chrF", _mean_chrf)
        ours, baselines = _beside_baselines(model, examples, targets, score)
        name = max(baselines, key=lambda name: baselines[name].value)
        baseline = baselines[name]
    else:
        ours, baseline = loss_of(model, examples), _unigram_loss(model, examples, targets)
        metric, name = "the loss", "the tokens' frequencies alone"
    verdict = verdict_of(
        ours,
        baseline,
        metric=metric,
        count=_count_sources(examples),
        items=f"held-out {corpus.unit}s",
        names=("for the model", f"for {name}"),
        higher_is_better=isinstance(examples, Pairs),
        is_percent=is_json,
    )
    return Judgement(verdict)


def loss_of(model: Generator, examples: Examples) -> Estimate:
    """Return the model's loss on the targets, in nats per token."""
    examples = _within_limits(model, examples)
    log_probs, tokens = model.log_prob_and_tokens(examples)
    return _per_token(-log_probs, tokens, examples)


def _within_limits(model: Generator, examples: Examples) -> Examples:
    with warnings.catch_warnings(action="ignore", category=InputWarning):  # `fit` has said so.
        return model.within_limits(examples)


def _per_token(nats: np.ndarray, tokens: np.ndarray, examples: Examples) -> Estimate:
    """Rows that share a source are no independent evidence, so each source counts once."""
    source_of = np.unique(source_hashes(examples.inputs), return_inverse=True)[1]
    sums = [np.bincount(source_of, values) for values in (nats, tokens)]
    return Resampler().summed(np.column_stack(sums), lambda totals: totals[0] / totals[1])


def _unigram_loss(model: Generator, examples: Examples, training: list[str]) -> Estimate:
    tokenizer, examples = model.target_tokenizer, _within_limits(model, examples)
    ids = np.fromiter((x for row in tokenizer.encode(training) for x in row), np.int64)
    counts = np.bincount(ids, minlength=tokenizer.vocabulary_size) + 1
    total = counts.sum() + len(training)  # Each text has an end token too.
    rows = tokenizer.encode(examples.inputs)
    nats = [np.log(total / np.append(counts[list(row)], len(training))).sum() for row in rows]
    return _per_token(np.array(nats), np.array([len(row) + 1 for row in rows]), examples)


def _beside_baselines(
    model: Generator,
    examples: Pairs,
    training_targets: list[str],
    score: Callable[[list[str], References], Estimate],
) -> tuple[Estimate, dict[str, Estimate]]:
    groups = SourceGroups.of(list(examples.sources), [list(examples.targets)])
    sources = groups.select(list(examples.sources), "sources")
    commonest = collections.Counter(training_targets).most_common(1)[0][0]
    baselines = {
        "a copy of the source": score(sources, groups.references),
        "the commonest target": score([commonest] * len(sources), groups.references),
    }
    with warnings.catch_warnings(action="ignore", category=LostTextWarning):
        return score(model.generate(sources), groups.references), baselines


def _mean_chrf(outputs: list[str], references: References) -> Estimate:
    return Resampler().mean(sentence_chrf(outputs, references))


def _field_f1(outputs: list[str], references: References) -> Estimate:
    return Resampler().summed(list(map(field_counts, outputs, references)), f1_of)


def _count_sources(examples: Examples) -> int:
    return len(np.unique(source_hashes(examples.inputs)))
