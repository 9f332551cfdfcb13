"""Scores of generated text, to choose a checkpoint by."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import sacrebleu

from tfseqgen.errors import InputError, LostTextWarning, require_choice
from tfseqgen.samplers import Sampler
from tfseqgen.scoring.bleu import tokenizer_for
from tfseqgen.scoring.options import VALIDATION_METRICS
from tfseqgen.scoring.rouge import rouge
from tfseqgen.scoring.table_rows import by_source
from tfseqgen.text.texts import Texts, as_texts, check_same_count

_ROUGE_VARIANTS = {"rouge": "L", "rouge1": "1", "rouge2": "2"}


class GeneratedScores(keras.callbacks.Callback):
    """Generates after each epoch, and adds `val_bleu` or the like to the logs, from 0 to 100.

    List it before a `KeepBest` or an `EarlyStopping` that reads those, and give them `mode="max"`.

    Args:
        sources, targets: pairs that share a source are its references.
        metrics: of "bleu", "chrf", "rouge" (ROUGE-L), "rouge1" and "rouge2".
        sampler: greedy by default.
    """

    def __init__(
        self,
        sources: Texts,
        targets: Texts,
        metrics: str | Sequence[str] = "bleu",
        *,
        sampler: Sampler | None = None,
    ) -> None:
        super().__init__()
        names = [metrics] if isinstance(metrics, str) else metrics
        self.metrics = [require_choice("a metric", name, VALIDATION_METRICS) for name in names]
        self.sampler = sampler
        sources, targets = as_texts(sources, "sources"), as_texts(targets, "targets")
        check_same_count(sources=sources, targets=targets)
        grouped = by_source({}, sources, targets)
        # As they were given, since a prompt may be marked as rendered, or end in a space.
        as_given = {source.strip(): source for source in sources}
        self._sources = [as_given[source] for source in grouped["sources"]]
        self._references = grouped["references"]
        self._tokenize = tokenizer_for("".join(self._references[0]))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update({f"val_{name}": value for name, value in self.measure(self.model).items()})

    def measure(self, model: Any) -> dict[str, float]:
        """By a generator, or a `Trainer`'s."""
        generator = getattr(model, "model", model)
        if not getattr(generator, "is_conditional", False):
            raise InputError(f"{self.metrics[0]} needs a model that answers sources")
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):
            outputs = generator.generate(self._sources, sampler=self.sampler)
        return {name: self._score(name, outputs) for name in self.metrics}

    def _score(self, name: str, outputs: list[str]) -> float:
        if name == "bleu":
            bleu = sacrebleu.BLEU(tokenize=self._tokenize, force=True)
            return bleu.corpus_score(outputs, self._references).score
        if name == "chrf":
            return sacrebleu.CHRF().corpus_score(outputs, self._references).score
        best = [
            max(rouge(output, x, variant=_ROUGE_VARIANTS[name]) for x in references if x)
            for output, *references in zip(outputs, *self._references, strict=True)
        ]
        return 100 * float(np.mean(best))
