"""Scores of generated text, to choose a checkpoint by."""

import dataclasses
import math
import warnings
from typing import Any

import keras

from tfseqgen.constraints.constraint import validator_of
from tfseqgen.data.json_texts import with_json_values
from tfseqgen.data.texts import Texts, as_texts, check_same_count
from tfseqgen.engine.logs import declare_direction
from tfseqgen.errors import InputError, InputWarning, LostTextWarning
from tfseqgen.results.resampling import Estimate, Resampler
from tfseqgen.samplers import Random, Sampler
from tfseqgen.scoring.bleu import tokenizer_if_unspaced
from tfseqgen.scoring.cases import Cases, Columns
from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.metric_names import Metric, Need, metrics_for
from tfseqgen.scoring.model_measures import ModelMeasures
from tfseqgen.scoring.references import SourceGroups, cleaned


class GeneratedScores(keras.callbacks.Callback):
    """Generates after each epoch, and adds `val_bleu` or the like to the logs.

    List it before a `KeepBest` or an `EarlyStopping` that reads those.

    Args:
        sources, targets: pairs that share a source are its references. With None for the sources,
            a language model writes as many texts as there are targets.
        metrics: one or several, as for `evaluation.compare_texts`: names such as "bleu", "chrf",
            "rouge" (ROUGE-L) and "exact", or functions. Some need an `encoder` or a
            `language_model`. The outputs' perplexity is logged as "output_perplexity".
        sampler: by default greedy, or with no sources random with a fixed seed.
        columns: a table's cells by column, one for each pair, for a function to read.

    Attributes:
        metrics: by the name of its log, without `val_`. Each has a `title` and `higher_is_better`.
        count: the number of outputs that are scored.
    """

    def __init__(
        self,
        sources: Texts | None,
        targets: Texts,
        metrics: Any = "bleu",
        *,
        sampler: Sampler | None = None,
        encoder: Any = None,
        language_model: Any = None,
        columns: Columns | None = None,
    ) -> None:
        super().__init__()
        self.metrics = {metric.log_name: metric for metric in metrics_for(metrics)}
        for name, metric in self.metrics.items():
            _check_for_validation(metric, has_sources=sources is not None)
            declare_direction(name, higher_is_better=bool(metric.higher_is_better))
        self.sampler = sampler
        targets = as_texts(with_json_values(targets), "targets")
        if sources is None:
            texts = real = [text for text in cleaned(targets, "targets") if text]
            cases = Cases()
            self.sampler = sampler or Random(seed=0)
        else:
            sources = as_texts(sources, "sources")
            columns = {name: list(cells) for name, cells in (columns or {}).items()}
            cells = {f"cells in {name}": column for name, column in columns.items()}
            check_same_count(sources=sources, targets=targets, **cells)
            cases = Cases.of_groups(SourceGroups.of(sources, [targets]), sources, columns)
            texts, real = [line[0] for line in cases.references], None
        self.count = len(texts)
        models = ModelMeasures.load(Resampler(), encoder, None, language_model)
        self._judge = Judge(
            models, cases, [*self.metrics.values()], real, tokenize=tokenizer_if_unspaced(texts)
        )
        self._judge.check(self.count)
        for caution in models.cautions("the targets", texts):
            warnings.warn(caution, InputWarning, stacklevel=2)

    def on_start_validated(self, logs: dict[str, float]) -> None:
        """Add the scores of the starting weights, as `on_epoch_end` does an epoch's."""
        self.on_epoch_end(-1, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update({f"val_{name}": value for name, value in self.measure(self.model).items()})

    def measure(self, model: Any) -> dict[str, float]:
        """Generate with a model, or a `Trainer`'s model, and return each metric's value."""
        return {name: estimate.value for name, estimate in self.estimates(model).items()}

    def estimates(self, model: Any) -> dict[str, Estimate]:
        """Return what `measure` does as estimates, which can be tested against another model's."""
        generator = getattr(model, "model", model)
        is_conditional = getattr(generator, "is_conditional", False)
        sources = self._judge.cases.sources
        if sources is not None and not is_conditional:
            raise InputError(f"{next(iter(self.metrics))} needs a model that answers sources")
        if sources is None and is_conditional and not generator.continues_texts:
            raise InputError("this model answers sources, so give them with the targets")
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):
            outputs = generator.generate(sources or [""] * self.count, sampler=self.sampler)
        judge = self._judge
        if "json_valid" in self.metrics:
            judge = dataclasses.replace(judge, validator=validator_of(generator.schema))
        measures = judge.measure(outputs)
        return {name: measures.get(x.name) or self._worst(x) for name, x in self.metrics.items()}

    def _worst(self, metric: Metric) -> Estimate:
        """Outputs with no score, such as blanks for the perplexity, must not win."""
        worst = -math.inf if metric.higher_is_better else math.inf
        return self._judge.resampler.summed([[0, 0]] * self.count, lambda _: worst)


def _check_for_validation(metric: Metric, *, has_sources: bool) -> None:
    if metric.higher_is_better is None:
        raise InputError(f"{metric.name} is neither better nor worse when it is higher")
    if Need.CLASSIFIER in metric.needs:
        raise InputError(f"{metric.name} needs a classifier: call it from a function of your own")
    if not has_sources and {Need.REFERENCES, Need.SOURCES}.intersection(metric.needs):
        raise InputError(f"{metric.log_name} needs sources as well as targets")
    if has_sources and Need.REAL in metric.needs:
        raise InputError(f"{metric.name} is for a model of plain texts, and these are pairs")
