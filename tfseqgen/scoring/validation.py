"""Scores of generated text, to choose a checkpoint by."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import sacrebleu

from tfseqgen.data.texts import Texts, as_texts, check_same_count
from tfseqgen.engine.logs import declare_direction
from tfseqgen.errors import InputError, InputWarning, LostTextWarning, require_choice
from tfseqgen.results.manifolds import NEIGHBOURS
from tfseqgen.results.resampling import Resampler
from tfseqgen.samplers import Random, Sampler
from tfseqgen.scoring.bleu import tokenizer_for
from tfseqgen.scoring.model_measures import FEWEST_FOR_MAUVE, ModelMeasures
from tfseqgen.scoring.options import (
    ENCODER_METRICS,
    LANGUAGE_MODEL_METRICS,
    LOWER_IS_BETTER,
    PAIRED_METRICS,
    VALIDATION_METRICS,
)
from tfseqgen.scoring.overlap import Overlap
from tfseqgen.scoring.references import SourceGroups, as_sets

_ROUGE_VARIANTS = {"rouge": "L", "rouge1": "1", "rouge2": "2"}
_FEWEST_TEXTS = {
    "frechet": 2,
    "density": NEIGHBOURS["density"] + 1,
    "coverage": NEIGHBOURS["coverage"] + 1,
    "mauve": FEWEST_FOR_MAUVE,
}


class GeneratedScores(keras.callbacks.Callback):
    """Generates after each epoch, and adds `val_bleu` or the like to the logs.

    List it before a `KeepBest` or an `EarlyStopping` that reads those.

    Args:
        sources, targets: pairs that share a source are its references. With None for the sources,
            a language model writes as many texts as there are targets.
        metrics: of "bleu", "chrf", "rouge" (ROUGE-L), "rouge1" and "rouge2"; with an `encoder`,
            "bertscore", "similarity", "frechet", "density" and "coverage"; and with a
            `language_model`, "mauve" and "output_perplexity". See `evaluation.compare_texts`.
        sampler: by default greedy, or with no sources random with a fixed seed.
    """

    def __init__(
        self,
        sources: Texts | None,
        targets: Texts,
        metrics: str | Sequence[str] = "bleu",
        *,
        sampler: Sampler | None = None,
        encoder: Any = None,
        language_model: Any = None,
    ) -> None:
        super().__init__()
        names = [metrics] if isinstance(metrics, str) else metrics
        self.metrics = [require_choice("a metric", name, VALIDATION_METRICS) for name in names]
        self.sampler = sampler
        targets = as_texts(targets, "targets")
        self._sources: list[str] | None = None
        if sources is None:
            self._references = [[text] for text in targets if text.strip()]
            self.sampler = sampler or Random(seed=0)
        else:
            sources = as_texts(sources, "sources")
            check_same_count(sources=sources, targets=targets)
            groups = SourceGroups.of(sources, [targets])
            self._sources = groups.select(sources, "sources")
            self._references = groups.references
        first_references = [line[0] for line in self._references]
        self._tokenize = tokenizer_for("".join(first_references))
        self._models = ModelMeasures.load(Resampler(), encoder, None, language_model)
        for name in self.metrics:
            self._check(name)
            declare_direction(name, higher_is_better=name not in LOWER_IS_BETTER)
        for caution in self._models.cautions("the targets", first_references):
            warnings.warn(caution, InputWarning, stacklevel=2)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        logs.update({f"val_{name}": value for name, value in self.measure(self.model).items()})

    def measure(self, model: Any) -> dict[str, float]:
        """Generate with a model, or a `Trainer`'s model, and return each metric's value."""
        generator = getattr(model, "model", model)
        is_conditional = getattr(generator, "is_conditional", False)
        if self._sources is not None and not is_conditional:
            raise InputError(f"{self.metrics[0]} needs a model that answers sources")
        if self._sources is None and is_conditional and not generator.continues_texts:
            raise InputError("this model answers sources, so give them with the targets")
        inputs = self._sources or [""] * len(self._references)
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):
            outputs = generator.generate(inputs, sampler=self.sampler)
        return {name: self._score(name, outputs) for name in self.metrics}

    def _check(self, name: str) -> None:
        if name in PAIRED_METRICS and self._sources is None:
            raise InputError(f"{name} needs sources as well as targets")
        if name == "bertscore" and self._models.bert_scorer is None:
            raise InputError("bertscore needs a pretrained encoder")
        if name in ENCODER_METRICS and self._models.embeddings is None:
            raise InputError(f"{name} needs an encoder")
        if name in LANGUAGE_MODEL_METRICS and self._models.language_model is None:
            raise InputError(f"{name} needs a language_model")
        if len(self._references) < (fewest := _FEWEST_TEXTS.get(name, 1)):
            raise InputError(f"{name} needs {fewest} texts, and there are {len(self._references)}")

    def _score(self, name: str, outputs: list[str]) -> float:
        references, models = self._references, self._models
        if name == "bleu":
            bleu = sacrebleu.BLEU(tokenize=self._tokenize, force=True)
            return bleu.corpus_score(outputs, as_sets(references)).score
        if name == "chrf":
            return sacrebleu.CHRF().corpus_score(outputs, as_sets(references)).score
        if name in _ROUGE_VARIANTS:
            return float(np.mean(Overlap(references).rouge(outputs, _ROUGE_VARIANTS[name])))
        if name == "output_perplexity":
            measures = models.perplexity(outputs)
            return measures["perplexity"].value if measures else math.inf  # Blanks must not win.
        others = {
            "bertscore": models.bert_scores,
            "similarity": models.similarity,
            "mauve": models.mauve,
        }
        return others.get(name, models.distances)(outputs, references)[name].value
