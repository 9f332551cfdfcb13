"""Rewards from pretrained models. Each reads text, so its tokenizer need not be the policy's."""

import functools
import os
from typing import Any, Self

import keras
import numpy as np

from tfseqgen.data.examples import PlainTexts
from tfseqgen.errors import InputError, require_choice, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator
from tfseqgen.generation.samples import Samples, name_of
from tfseqgen.ops.vectors import unit_length
from tfseqgen.pretrained.text_encoder import TextEncoder
from tfseqgen.rewards.reward import ReadyReward
from tfseqgen.scoring.text_classifier import TextClassifier
from tfseqgen.storage import PathLike


class _ByModel(ReadyReward):
    """A reward from a named model. A saved trainer holds the name, and opens without the model."""

    def __init__(self, name: PathLike) -> None:
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"{name_of(self)} takes hf://OWNER/NAME or a folder, not {name!r:.60}")
        self.name = os.fspath(name)
        self._model  # noqa: B018  (a mistake shows now, and not in the first step)

    @functools.cached_property
    def _model(self) -> Any:
        return self._load()

    def _load(self) -> Any:
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        reward = cls.__new__(cls)
        vars(reward).update(config)
        return reward


class _OfWholeText(_ByModel):
    """A reward for one text, which is the output or else the source with its continuation."""

    _follows_model = False

    def __init__(self, name: PathLike, with_source: bool | None) -> None:
        super().__init__(name)
        self._follows_model = with_source is None
        self.with_source = bool(with_source)

    def attach(self, model: Generator) -> None:
        if self._follows_model:
            self.with_source = model.continues_texts

    def _texts(self, samples: Samples) -> list[str]:
        if not self.with_source or (sources := samples.source_texts) is None:
            return samples.outputs
        pairs = zip(sources, samples.outputs, strict=True)
        return [f"{source.rstrip()} {output.lstrip()}" for source, output in pairs]


@keras.saving.register_keras_serializable(package="tfseqgen")
class Classifier(_OfWholeText):
    """A pretrained classifier's probability of one label, from 0 to 1.

    Args:
        name: `hf://OWNER/NAME` or a Transformers folder.
        label: one of its own, in any letter case.
        with_source: whether it reads the source and then the output. By default it does so in a
            `Trainer` whose model continues its prompts.
        temperature: divides its logits. At 1, a fine-tuned classifier gives nearly 1 to faint
            praise too, which leaves nothing to learn.
    """

    def __init__(
        self,
        name: PathLike,
        label: str,
        *,
        with_source: bool | None = None,
        temperature: float = 4.0,
    ) -> None:
        self.temperature = require_positive("temperature", temperature)
        super().__init__(name, with_source)
        self.label = label
        self._column()

    def __call__(self, samples: Samples) -> np.ndarray:
        return self._model.softened(self._texts(samples), self.temperature)[:, self._column()]

    def _load(self) -> TextClassifier:
        return TextClassifier.from_pretrained(self.name)

    def _column(self) -> int:
        labels = [str(label) for label in self._model.classes]
        for spelled in (str, str.casefold):
            if (wanted := spelled(str(self.label))) in map(spelled, labels):
                return [*map(spelled, labels)].index(wanted)
        raise InputError(f"{self.name}: has no label {self.label}, only {', '.join(labels)}")


@keras.saving.register_keras_serializable(package="tfseqgen")
class Similarity(_ByModel):
    """The cosine of two sentence embeddings, from -1 to 1: the output's, and that of `to`.

    Args:
        name: a sentence encoder, such as `hf://sentence-transformers/all-MiniLM-L6-v2`.
        to: "reference" or "source".
    """

    def __init__(self, name: PathLike, *, to: str = "reference") -> None:
        self.to = require_choice("to", to, ("reference", "source"))
        super().__init__(name)

    @property
    def needs_references(self) -> bool:  # type: ignore[override]
        return self.to == "reference"

    def __call__(self, samples: Samples) -> np.ndarray:
        others = samples.references if self.needs_references else samples.source_texts
        if others is None:
            raise InputError(f"the reward Similarity needs {self.to}s to compare with")
        texts, places = np.unique(np.array(samples.outputs + others, object), return_inverse=True)
        vectors = unit_length(self._model.embed(list(texts)))
        ours, theirs = np.split(vectors[places], 2)
        return np.sum(ours * theirs, axis=1)

    def _load(self) -> TextEncoder:
        return TextEncoder.from_pretrained(self.name)


@keras.saving.register_keras_serializable(package="tfseqgen")
class Fluency(_OfWholeText):
    """A language model's mean log-probability of the output's tokens and its end, in nats.

    Repetition scores well too, so use it beside another reward and a KL penalty.

    Args:
        name: a decoder-only checkpoint, or the file of a `LanguageModel` for plain texts.
        with_source: whether it reads the source and then the output. By default it does so in a
            `Trainer` whose model continues its prompts.
    """

    def __init__(self, name: PathLike, *, with_source: bool | None = None) -> None:
        super().__init__(name, with_source)

    def __call__(self, samples: Samples) -> np.ndarray:
        log_probs, tokens = self._model.log_prob_and_tokens(PlainTexts(self._texts(samples)))
        return log_probs / tokens

    def _load(self) -> Any:
        model = load_generator(self.name)
        if not model.preprocessor.reads_plain_texts:
            raise InputError(f"{self.name}: answers a source, and Fluency needs a language model")
        return model
