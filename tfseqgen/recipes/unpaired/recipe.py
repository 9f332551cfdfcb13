"""What the tasks without pairs share: a start from simple edits, and then objectives."""

import abc
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import require_positive
from tfseqgen.objectives import Objective
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.settings import UNPAIRED_MINUTES
from tfseqgen.recipes.unpaired.corpora import (
    DOMAINS,
    OTHER,
    checked_corpora,
    model_for,
    split_corpora,
)
from tfseqgen.recipes.unpaired.judge import Judge, KeepBestJudged, System
from tfseqgen.results.result import Result
from tfseqgen.text.batching import Batches
from tfseqgen.text.texts import Texts, as_texts, drawn_rows, pick

_FEWEST_STEPS = 200
_STEPS_A_CHECK = 100
MOST_PSEUDO_PAIRS = 200_000
_FAR_BEHIND = 0.9

Callbacks = Sequence[keras.callbacks.Callback]


class Recipe(abc.ABC):
    """Trains a `Seq2Seq` on two corpora with no pairs, its domains "a" and "b".

    Args:
        a, b: the texts. Up to 500 of each are held out, to judge the model by.
        lowercase: whether texts are lowercased first.
        settings: those of the `Seq2Seq`, such as `width`.

    Attributes:
        model: learns in place.
        training, held_out: the texts, by domain.
        alarms: the messages of those that were raised.
    """

    writes: tuple[str, ...] = DOMAINS
    judged_by: tuple[str, ...]
    coverage: float  # The share of the text that the vocabulary covers. The rest is copied.
    start_passes: int
    passes: float
    start_share: float  # Of the minutes.
    learning_rate: float
    batch_tokens: int

    def __init__(self, a: Texts, b: Texts, *, lowercase: bool = False, **settings: Any) -> None:
        self.training, self.held_out = split_corpora(checked_corpora(a, b))
        self.model = model_for(self.training, self.coverage, lowercase, settings)
        self.alarms: list[str] = []
        self._columns = {x: self.model.encode_sources(y, "text") for x, y in self.training.items()}
        self._judge = Judge(self.training, self.held_out, self.writes, self.judged_by)

    @abc.abstractmethod
    def objectives(self) -> list[Objective]:
        """New ones, as `improve` uses by default."""

    def fit(self, *, minutes: float | None = None, callbacks: Callbacks = ()) -> None:
        """`start`, and then `improve`. By default they take what the corpora's size calls for."""
        first = rest = None
        if minutes is not None:
            first = self.start_share * require_positive("minutes", minutes)
            rest = minutes - first
        self.start(minutes=first, callbacks=callbacks)
        if not any(getattr(callback, "interrupted", False) for callback in callbacks):
            self.improve(minutes=rest, callbacks=callbacks)

    def start(self, *, minutes: float | None = None, callbacks: Callbacks = ()) -> None:
        """Train by likelihood on pairs that the simple edits make."""
        chance = np.random.default_rng(random.getrandbits(64))
        pairs = {to: self._pseudo_pairs(to, chance) for to in DOMAINS}
        tokens = self.start_passes * sum(each.lengths.sum() for each in self._columns.values())
        limits = _limits(minutes, self.start_share, tokens / self.model.default_batch_tokens)
        self.model.compile()
        self.model.fit(pairs, callbacks=callbacks, **limits)
        self.model.compile()  # Drops the optimizer's state, which would be most of a saved file.

    def improve(
        self,
        objectives: Sequence[Objective] | None = None,
        *,
        minutes: float | None = None,
        callbacks: Callbacks = (),
    ) -> keras.callbacks.History:
        """Train on the two corpora, and keep the weights with the best held-out `score`, which may
        be those from before."""
        with self.model.distribute_strategy.scope():
            trainer = Trainer(self.model, self.objectives() if objectives is None else objectives)
        trainer.compile(learning_rate=self.learning_rate)
        tokens = self.passes * max(each.lengths.sum() for each in self._columns.values())
        limits = _limits(minutes, 1 - self.start_share, tokens / self.batch_tokens)
        alarms = [
            Alarms(self.held_out[OTHER[to]], to=to, every=_STEPS_A_CHECK) for to in self.writes
        ]
        best = KeepBestJudged(lambda: self._judge.score(self._generate))
        history = trainer.fit(
            self.training,
            batch_tokens=self.batch_tokens,
            callbacks=[*callbacks, *alarms, best],
            **limits,
        )
        self.alarms += [message for each in alarms for message in each.raised.values()]
        return history

    def edit(self, texts: Texts, *, to: str | None = None) -> list[str]:
        """What the simple edits make of the texts, with no model."""
        domain = DOMAINS[self.model.domain_index(to)]
        return self._rewrite(as_texts(texts), lambda ids: self._edit(ids, domain, None))

    def score_card(self) -> Result:
        """The model on the held-out texts, beside the simple edits and a trivial system."""
        edits = {"the simple edits": lambda texts, to: self.edit(texts, to=to)}
        card = self._judge.card(self._generate, {**edits, **self._trivial_system()})
        for name in (f"score_to_{to}" for to in self.writes):
            if card[name].value < _FAR_BEHIND * card.controls["the simple edits"][name].value:
                card.notes.append(f"The model's {name} is far below its edits': train for longer.")
        return card

    @abc.abstractmethod
    def _edit(self, ids: np.ndarray, to: str, chance: np.random.Generator | None) -> np.ndarray:
        """Padded ids, edited as well as can be or, given a generator, with some randomness.

        Padding in a word's place deletes it.
        """

    def _trivial_system(self) -> dict[str, System]:
        return {"copy the source": lambda texts, to: texts}

    def _pseudo_pairs(self, to: str, chance: np.random.Generator) -> tuple[list[str], list[str]]:
        """Real texts of the domain as targets, and as sources their edits into the other."""
        targets = self._drawn(to, chance)
        return self._rewrite(targets, lambda ids: self._edit(ids, OTHER[to], chance)), targets

    def _drawn(self, domain: str, chance: np.random.Generator) -> list[str]:
        """Texts enough for the start, and as many for either domain."""
        count = min(self.start_passes * max(map(len, self.training.values())), MOST_PSEUDO_PAIRS)
        texts = self.training[domain]
        return list(pick(texts, drawn_rows(len(texts), count, chance)))

    def _rewrite(self, texts: list[str], edit: Callable[[np.ndarray], np.ndarray]) -> list[str]:
        column = self.model.encode_sources(texts, "text")
        outputs = np.empty(len(texts), object)
        for rows in Batches({"text": column}, batch_tokens=200_000).plan() if texts else []:
            ids, sources = tf.constant(edit(column.padded(rows)), tf.int32), pick(texts, rows)
            outputs[rows] = as_texts(self.model.write_outputs(tf.constant(sources), None, ids))
        return outputs.tolist()

    def _generate(self, texts: list[str], to: str) -> list[str]:
        return self.model.generate(texts, to=to)


def _limits(minutes: float | None, share: float, steps: float) -> dict[str, Any]:
    limits: dict[str, Any] = {"steps_per_epoch": _STEPS_A_CHECK, "minutes": minutes}
    if minutes is None:
        epochs = math.ceil(max(steps, _FEWEST_STEPS) / _STEPS_A_CHECK)
        limits.update(minutes=share * UNPAIRED_MINUTES, epochs=epochs)
    return limits
