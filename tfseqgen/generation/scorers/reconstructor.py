"""A reverse model, which scores an output by how well its source can be rebuilt from it."""

import dataclasses
import math
import warnings
from typing import Any, Self, Unpack

import keras
import numpy as np

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Pairs
from tfseqgen.data.holding_out import held_out_rows
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import shown_content
from tfseqgen.data.prompts import Chat
from tfseqgen.data.texts import Texts, spread_rows
from tfseqgen.engine.inputs import as_examples, as_pairs, unpack_arguments
from tfseqgen.engine.stored_model import StoredModel, deserialize_parts
from tfseqgen.engine.text_model import FitOptions
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.for_corpus import for_corpus
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Samples
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.results.agreement import Agreement, measure_agreement

_MOST_CHECKED = 100  # Pairs.
_FEWEST_CHECKED = 20
_FEWEST_SOURCES = 6  # On fewer, a perfect matching could be luck.
_MATCHINGS = ("held_out_matching", "training_matching")


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reconstructor(StoredModel):
    """Scores an output by log P(source | output), under a model that writes the other way.

    The score falls when an output leaves out a part of its source, and when it is so vague that it
    would answer any source (Li et al., 2016). It needs no references, so it serves as a reward, as
    a metric, and to choose among outputs.

        reconstructor = Reconstructor.for_pairs(model, sources, targets)
        reconstructor.compile()
        reconstructor.fit(sources, targets, minutes=5)
        Trainer(model, [objectives.Reinforce(reconstructor)])

    Of a conversation, it rebuilds the last message.

    Scores compare systems on the same sources under the same reverse model, and mean little alone.
    It needs 6 different sources. With under 20 held-out ones, it is checked on training pairs,
    which proves less.

    Args:
        reverse: a generator whose sources are outputs, and whose targets are their sources.

    Attributes:
        held_out_matching: after `fit`, what `matching` gave on pairs that it did not learn from.
        training_matching: the same on pairs that it learned from, if those others are too few.
    """

    format_version = 1
    is_in_nats = True
    needs_sources = True
    favours_a_copy = True  # Of the source, so no verdict is against that baseline.
    metric_name = "reconstruction"

    def __init__(self, reverse: Generator, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not isinstance(reverse, Generator) or not reverse.is_conditional:
            raise InputError("a Reconstructor needs a generator that answers its inputs")
        self.reverse = reverse
        self.held_out_matching: Agreement | None = None
        self.training_matching: Agreement | None = None
        self.built = True

    @classmethod
    def for_pairs(cls, model: Generator, sources: Any, targets: Texts | None = None) -> Self:
        """Make a reconstructor for a model's outputs, to be fitted to these pairs.

        The reverse model begins as a copy of a pretrained model. It is a new one for a model from
        scratch, and for a checkpoint that writes with another vocabulary than it reads.
        """
        if not isinstance(model, Generator) or not model.is_conditional:
            raise InputError("reconstruction needs a model that answers sources")
        if isinstance(model.backbone, GeneratorBackbone) and model.shares_vocabulary:
            reverse = model.copy()
            reverse.system_prompt = None  # It asks for the other direction.
            reverse.learned_sources = LearnedSources()
            return cls(reverse)
        turned = _turned_around(_pairs(sources, targets))
        return cls(for_corpus(turned, copy=model.head.copies))

    def __call__(self, samples: Samples) -> np.ndarray:
        """Score `rewards.Samples`, as a reward."""
        if samples.sources is None:
            raise InputError("reconstruction needs the source of each output")
        return self.score(samples.sources, samples.outputs)

    def score(self, sources: Texts, outputs: Texts) -> np.ndarray:
        """Return log P(source | output) for each pair, in nats: the sum over the source."""
        if not self.reverse.backbone.is_trained:
            raise InputError("this Reconstructor has learned nothing yet: call fit() first")
        self.require_above_chance()
        pairs = Pairs(sources, outputs)
        scores = self._log_probs(pairs)
        self._warn_of_strange_sources(pairs, scores)
        return scores

    def compile(self, *arguments: Any, **settings: Any) -> None:
        """Choose the reverse model's optimizer, as a generator's `compile` does."""
        self.reverse.compile(*arguments, **settings)

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """Learn to write the sources `x` from the targets `y`, and measure `held_out_matching`.

        That is on `validation_data`, or else on about 5% of the pairs, which are kept back. With no
        limit in `epochs`, it takes at most those of `tfseqgen train`. The arguments are a
        generator's.
        """
        pairs = _pairs(x, y)
        if (different := len(set(pairs.sources))) < _FEWEST_SOURCES:
            raise InputError(
                f"a reverse model needs {_FEWEST_SOURCES} different sources to show that it tells "
                f"them apart, and there are {different}"
            )
        if (validation := settings.pop("validation_data", None)) is not None:
            held_out = _pairs(*unpack_arguments(validation))
        else:
            is_held = held_out_rows(pairs.sources, None, LearnedSources())
            pairs, held_out = (pairs.select(np.flatnonzero(x)) for x in (~is_held, is_held))
        if settings.get("epochs") is None:
            settings["epochs"] = self._usual_epochs(pairs)
        history = self.reverse.fit(_turned_around(pairs), **settings)
        self.record = self.reverse.record
        self.held_out_matching = self._matching_on_some(held_out)
        is_too_few = self.held_out_matching.ratings < _FEWEST_CHECKED
        self.training_matching = self._matching_on_some(pairs) if is_too_few else None
        return history

    def matching(self, sources: Texts, targets: Texts) -> Agreement:
        """Measure how often a source scores its own target above that of another source."""
        pairs = Pairs(sources, targets)
        own = dict(zip(pairs.sources, pairs.targets, strict=True))
        ours = list(own.values())
        others = ours[len(ours) // 2 :] + ours[: len(ours) // 2]
        leads = self._log_probs(Pairs(list(own), ours)) - self._log_probs(Pairs(list(own), others))
        differs = np.array([x != y for x, y in zip(ours, others, strict=True)], bool)
        return measure_agreement(np.zeros(0), np.zeros(0), leads[differs])

    def describe_matching(self) -> str:
        """Return a clause on how well it told one source from another, when `fit` checked it."""
        matching = self.training_matching or self.held_out_matching
        if not (matching and matching.ratings):
            return "it has not been checked on two different pairs"
        kind = "training" if self.training_matching else "held-out"
        return (
            f"it scores a source's own target above another's for {matching.value:.0%} of "
            f"{matching.ratings} {kind} sources, where chance is 50%"
        )

    def require_above_chance(self) -> None:
        """Raise `InputError` unless `fit` has left it able to tell one source from another."""
        matching = self.training_matching or self.held_out_matching
        if matching and not matching.beats_chance:
            raise InputError(
                f"the reverse model has not shown that it can tell which source an output answers: "
                f"{self.describe_matching()}. Give it more time or more pairs"
            )

    def forget_optimizer_state(self) -> None:
        """Drop the optimizer's state, which is most of a file."""
        self.reverse.forget_optimizer_state()

    def get_config(self) -> dict[str, Any]:
        matchings = {name: getattr(self, name) for name in _MATCHINGS}
        return {
            **super().get_config(),
            "reverse": keras.saving.serialize_keras_object(self.reverse),
            **{name: dataclasses.asdict(x) for name, x in matchings.items() if x},
        }

    @classmethod
    def _from_current_config(cls, config: dict[str, Any]) -> Self:
        matchings = {name: config.pop(name, None) for name in _MATCHINGS}
        model = cls(**deserialize_parts(config))
        for name, matching in matchings.items():
            setattr(model, name, matching and Agreement(**matching))
        return model

    def _log_probs(self, pairs: Pairs) -> np.ndarray:
        """Score each different pair once: a model's samples for one source often repeat."""
        # Not `_turned_around`, whose `Lines` would be made anew in every step of RL.
        turned = list(zip(map(str, pairs.targets), map(_last_message, pairs.sources), strict=True))
        places = {pair: place for place, pair in enumerate(dict.fromkeys(turned))}
        scores = self.reverse.log_prob([x for x, _ in places], [y for _, y in places])
        return scores[[places[pair] for pair in turned]]

    def _warn_of_strange_sources(self, pairs: Pairs, scores: np.ndarray) -> None:
        if len(pairs) < _FEWEST_SOURCES:
            return
        rows, tokenizer = spread_rows(len(pairs), _MOST_CHECKED), self.reverse.target_tokenizer
        tokens = tokenizer.lengths([_last_message(pairs.sources[row]) for row in rows]) + 1
        by_guessing = -tokens.sum() * math.log(tokenizer.vocabulary_size)
        if scores[rows].sum() < by_guessing:
            warnings.warn(
                "the reverse model finds these sources less likely than random tokens: check that "
                "it writes from outputs to sources, and that the two are not swapped",
                InputWarning,
                stacklevel=3,
            )

    def _matching_on_some(self, pairs: Pairs) -> Agreement:
        checked = pairs.select(spread_rows(len(pairs), _MOST_CHECKED))
        return self.matching(checked.sources, checked.targets)

    def _usual_epochs(self, pairs: Pairs) -> int:
        defaults = self.reverse.backbone.training_defaults
        sample = pairs.select(spread_rows(len(pairs), 1000)).sources
        tokens = len(pairs) * (self.reverse.target_tokenizer.lengths(sample).mean() + 1)
        return defaults.usual_epochs(max(round(tokens / defaults.batch_tokens), 1))


def _pairs(x: Any, y: Any) -> Pairs:
    examples = as_examples(x, y)
    if isinstance(examples, Conversations):
        examples = examples.turns()
    return as_pairs(examples, None, needed_by="a Reconstructor")


def _turned_around(pairs: Pairs) -> Pairs:
    return Pairs(Lines(map(str, pairs.targets)), Lines(map(_last_message, pairs.sources)))


def _last_message(source: str) -> str:
    if isinstance(source, Chat) and source.messages:
        return shown_content(source.messages[-1])
    return str(source)
