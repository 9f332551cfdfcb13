"""What the tasks without pairs share: a start from pseudo-pairs, and then objectives."""

import abc
import functools
import itertools
import math
import random
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.data.learned_sources import LearnedSources, source_hashes
from tfseqgen.data.texts import Texts, as_texts, drawn_rows, pick, spread
from tfseqgen.engine.run import is_interrupted
from tfseqgen.errors import (
    LostTextWarning,
    SettingError,
    require_choice,
    require_positive,
)
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.training_defaults import FROM_SCRATCH
from tfseqgen.objectives import Objective
from tfseqgen.objectives.alarms import Alarms
from tfseqgen.objectives.trainer import Trainer
from tfseqgen.recipes.shared_settings import UNPAIRED_MINUTES
from tfseqgen.recipes.unpaired import models
from tfseqgen.recipes.unpaired.judge import Judge, KeepBestJudged, System
from tfseqgen.recipes.unpaired.teaching import PROBED, Proposals, Teaching, with_examples
from tfseqgen.results.result import Result
from tfseqgen.storage import PathLike
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.opening import open_teacher
from tfseqgen.teaching.options import LABELLING_SHARE, SMALL_STUDENT
from tfseqgen.teaching.prompts import Template
from tfseqgen.unpaired.corpora import DOMAINS, OTHER, checked_corpora, split_corpora
from tfseqgen.unpaired.word_corpora import WordCorpora

_FEWEST_STEPS = 200
_STEPS_A_CHECK = 100
_SHOWN_EXAMPLES = 3
_FAR_BEHIND = 0.9
# The pseudo-pairs go by these rates and not by the clock, so that a checkpoint can resume on them.
_MOST_SEARCH_SHARE = 0.35  # Of the first stage's minutes.
_WEIGHTS_TIMES_WORDS_A_MINUTE = 1.2e12  # What a model can learn from, on two cores.

Callbacks = Sequence[keras.callbacks.Callback]
PseudoPairs = Mapping[str, tuple[list[str], list[str]]]


class Recipe(abc.ABC):
    """Trains a generator on two corpora with no pairs, its domains "a" and "b".

    Args:
        a, b: the texts. Up to 500 of each are held out, to judge the model by.
        start_from: a pretrained model's name or folder, or an earlier run's model or its file.
            By default the model is a new `Seq2Seq`, or with a teacher `google/flan-t5-small`.
        teacher: proposes pseudo-pairs: a model, its name, an export's folder or a server's URL.
        prompts: the teacher's, by the domain to write. `{text}` stands for the input, and
            `{examples}` for a few texts of that domain. By default the recipe tries a few.
        labels: the file that keeps the teacher's labels.
        lowercase: whether texts are lowercased first, for a new model.
        as_first_released: hold out the texts that release 0.1 did, to resume one of its runs.
        settings: those of the `Seq2Seq`, such as `width`, and `subwords`: the size of a vocabulary
            of subwords that both corpora share, in place of words. For a pretrained model they
            are `lora`, `dropout` and `max_length`.

    Attributes:
        model: learns in place.
        training, held_out: the texts, by domain.
        proposals: what came of the teacher's labels in `start`, by the domain written.
        alarms: the messages of the alarms that `improve` has raised.
    """

    writes: tuple[str, ...] = DOMAINS
    takes_teacher = True
    judged_by: tuple[str, ...]
    coverage: float  # The share of the text that the vocabulary covers. The rest is copied.
    start_passes: int
    passes: float
    start_share: float  # Of the minutes.
    learning_rate: float
    batch_tokens: int
    _edited_a_minute: int  # Words, on two cores.

    def __init__(
        self,
        a: Texts,
        b: Texts,
        *,
        start_from: Any = None,
        teacher: Any = None,
        prompts: Mapping[str, str] | None = None,
        labels: PathLike | None = None,
        lowercase: bool = False,
        as_first_released: bool = False,
        **settings: Any,
    ) -> None:
        corpora = checked_corpora(a, b)
        self._teaching = self._open_teaching(teacher, prompts or {}, labels)
        self.proposals: dict[str, Proposals] = {}
        if self._teaching and start_from is None and not (settings or lowercase):
            start_from = SMALL_STUDENT  # A teacher's labels are too few for a new model.
        if start_from is None and "lora" in settings:
            raise SettingError("`lora` needs a pretrained model in `start_from`")
        if start_from is not None:
            settings |= {"lowercase": True} if lowercase else {}
            start_from = models.starting_model(start_from, settings)
            lowercase = getattr(start_from.source_tokenizer, "lowercase", False)
        defaults = FROM_SCRATCH if start_from is None else start_from.backbone.training_defaults
        learned = LearnedSources() if start_from is None else start_from.learned_sources
        self.training, self.held_out, is_unseen = split_corpora(
            corpora, defaults.unpaired_held_out, learned, by_position=as_first_released
        )
        self._words = WordCorpora(self.training, lowercase=lowercase)
        self.model: Generator = start_from
        if start_from is None:
            self.model = models.new_model(self._words, self.coverage, **settings)
        if not defaults.unpaired_second_stage:
            self.start_share = 1.0
        self.alarms: list[str] = []
        self._judge = Judge(self.training, self.held_out, self.writes, self.judged_by, is_unseen)

    @abc.abstractmethod
    def objectives(self) -> list[Objective]:
        """Make the objectives that `improve` uses by default."""

    def fit(self, *, minutes: float | None = None, callbacks: Callbacks = ()) -> None:
        """Run `start`, and then `improve` unless the `start_share` is 1.

        By default they take the time that the corpora's size calls for.
        """
        first = rest = None
        if minutes is not None:
            first = self.start_share * require_positive("minutes", minutes)
            rest = minutes - first
        self.start(minutes=first, callbacks=callbacks)
        if self.start_share < 1 and not is_interrupted(callbacks):
            self.improve(minutes=rest, callbacks=callbacks)

    def start(self, *, minutes: float | None = None, callbacks: Callbacks = ()) -> None:
        """Train by likelihood on pairs that the simple edits make, and any teacher."""
        tokens = self.start_passes * sum(map(self._tokens, DOMAINS))
        steps = tokens / self.model.default_batch_tokens
        limits = _limits(minutes, self.start_share, steps)
        if self._teaching is not None:
            limits["minutes"] -= self._ask_teacher(LABELLING_SHARE * limits["minutes"])
        rate = _WEIGHTS_TIMES_WORDS_A_MINUTE / self.model.count_params()
        words = min(
            limits["minutes"] * min(rate, _MOST_SEARCH_SHARE * self._edited_a_minute), tokens
        )
        pairs = self._pseudo_pairs(words, np.random.default_rng(random.getrandbits(64)))
        limits["minutes"] -= words / self._edited_a_minute
        self._remember_texts()
        self._learn(pairs, callbacks=callbacks, **limits)
        self.model.compile()  # Drops the optimizer's state, which would be most of a saved file.

    def improve(
        self,
        objectives: Sequence[Objective] | None = None,
        *,
        minutes: float | None = None,
        callbacks: Callbacks = (),
    ) -> keras.callbacks.History:
        """Train on the two corpora, and keep the weights with the best held-out score.

        Those may be the weights from before.
        """
        with self.model.distribute_strategy.scope():
            trainer = Trainer(self.model, self.objectives() if objectives is None else objectives)
        by_task = self.model.backbone.training_defaults.unpaired_task_settings
        trainer.compile(learning_rate=self.learning_rate if by_task else None)
        tokens = self.passes * max(map(self._tokens, DOMAINS))
        limits = _limits(minutes, (1 - self.start_share) or 1, tokens / self.batch_tokens)
        alarms = [
            Alarms(self.held_out[OTHER[to]], to=to, every=_STEPS_A_CHECK) for to in self.writes
        ]
        self._remember_texts()
        self._judge.keep_half_for_the_card()
        best = KeepBestJudged(lambda: self._judge.score(self._generate))
        history = trainer.fit(
            self.training,
            batch_tokens=self.batch_tokens if by_task else None,
            callbacks=[*callbacks, *alarms, best],
            **limits,
        )
        self.alarms += [message for alarm in alarms for message in alarm.raised.values()]
        return history

    def edit(self, texts: Texts, *, to: str | None = None) -> list[str]:
        """Rewrite the texts by the simple edits alone, with no model."""
        return self._edit(as_texts(texts), DOMAINS[self.model.domain_index(to)])

    def score_card(self) -> Result:
        """Score the model on the held-out texts, beside the simple edits and a trivial system.

        The verdict is against the trivial system, in the direction where the model does least well.
        """
        card = self._judge.card(
            self._generate, {"the simple edits": self._edit, **self._trivial_system()}
        )
        for name in (f"score_to_{to}" for to in self.writes):
            if card[name].value < _FAR_BEHIND * card.controls["the simple edits"][name].value:
                card.notes.append(f"The model's {name} is far below its edits': train for longer.")
        return card

    @abc.abstractmethod
    def _edit(self, texts: list[str], to: str) -> list[str]: ...

    @abc.abstractmethod
    def _pseudo_pairs(self, words: float, rng: np.random.Generator) -> PseudoPairs:
        """Return sources and targets by the targets' domain, from edits of about `words` words."""

    def _teacher_prompts(self, to: str) -> list[str]:
        """Return the prompts to try on a teacher."""
        raise NotImplementedError

    def _accepts_labels(self, sources: list[str], labels: list[str], to: str) -> np.ndarray:
        """Tell for each of a teacher's labels whether it is fit to learn."""
        raise NotImplementedError

    def _open_teaching(
        self, teacher: Any, prompts: Mapping[str, str], labels: PathLike | None
    ) -> Teaching | None:
        if teacher is None:
            if prompts or labels:
                raise SettingError("`prompts` and `labels` need a `teacher`")
            return None
        if not self.takes_teacher:
            raise SettingError("a `teacher` that can translate needs no second corpus: use distill")
        for to, prompt in prompts.items():
            require_choice("the domain of a prompt", to, self.writes)
            Template(prompt)
        return Teaching(open_teacher(teacher), LabelFile(labels), prompts)

    def _ask_teacher(self, minutes: float) -> float:
        """Fill `proposals`, and return the minutes that it took."""
        assert self._teaching is not None
        count = sum(len(self.training[OTHER[to]]) + PROBED for to in self.writes)
        self._teaching.teacher.announce(count)
        for to in self.writes:
            texts, real = self.training[OTHER[to]], self.training[to]
            # In an order that the texts alone decide, so that every run asks for the same labels.
            sources = list(pick(texts, np.unique(source_hashes(texts), return_index=True)[1]))
            given = self._teaching.prompts.get(to)
            prompts = [given] if given else self._teacher_prompts(to)
            self.proposals[to] = self._teaching.propose(
                sources,
                [with_examples(prompt, spread(real, _SHOWN_EXAMPLES)) for prompt in prompts],
                real,
                functools.partial(self._accepts_labels, to=to),
                minutes / len(self.writes),
            )
            if not self.proposals[to].labels:
                setting = "prompt" if to == "b" else "reverse_prompt"
                raise SettingError(
                    f"{self._teaching.teacher.name}, to write {to}: {self.proposals[to]}. Give "
                    f"a `{setting}` that describes the task, or a larger teacher"
                )
        return min(sum(x.seconds for x in self.proposals.values()) / 60, minutes)

    def _learn(self, pairs: PseudoPairs, **settings: Any) -> None:
        self.model.compile()
        self.model.fit(pairs, **settings)

    def _remember_texts(self) -> None:
        """A later run from this model must not be judged on them."""
        texts = itertools.chain(*self.training.values())
        self.model.learned_sources = self.model.learned_sources.with_sources(texts)

    def _trivial_system(self) -> dict[str, System]:
        return {"copy the source": lambda texts, to: texts}

    def _tokens(self, domain: str) -> int:
        return int(self._words.columns[domain].lengths.sum())

    def _drawn(
        self, domain: str, words: float, rng: np.random.Generator, *, passes: int = 1
    ) -> list[str]:
        """Draw texts of a domain with about `words` words, or else all of them `passes` times."""
        texts = self.training[domain]
        count = math.ceil(len(texts) * min(words / self._tokens(domain), passes))
        return list(pick(texts, drawn_rows(len(texts), count, rng)))

    def _generate(self, texts: list[str], to: str) -> list[str]:
        # These may be the model's own outputs, of which the user can change nothing.
        with warnings.catch_warnings(action="ignore", category=LostTextWarning):
            return self.model.generate(texts, to=to)


def _limits(minutes: float | None, share: float, steps: float) -> dict[str, Any]:
    limits: dict[str, Any] = {"steps_per_epoch": _STEPS_A_CHECK}
    if minutes is not None:
        return {**limits, "minutes": require_positive("minutes", minutes)}
    epochs = math.ceil(max(steps, _FEWEST_STEPS) / _STEPS_A_CHECK)
    return {**limits, "minutes": share * UNPAIRED_MINUTES, "epochs": epochs}
