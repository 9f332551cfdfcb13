"""The types of training data. An objective says which of them it takes."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from tfseqgen.data.json_texts import with_json_values
from tfseqgen.data.messages import Messages
from tfseqgen.data.ratings import Choice, as_ratings, check_informative, prompts_of
from tfseqgen.data.texts import Texts, as_sequence, check_same_count, pick, without_blanks
from tfseqgen.errors import InputError


class Examples:
    """The base of the types of training data. `fit` takes one, or makes it from its arguments."""

    # For messages.
    description: ClassVar[str]
    # If they came from a table, each one's whole row as a JSON object, for a reward to read.
    records: Sequence[str] | None = None
    # If they came from a file of conversations, each one's file and line, for messages.
    places: Sequence[str] | None = None
    # If they are turns, each one's whole conversation.
    origins: Sequence[Messages] | None = None

    @property
    def inputs(self) -> Sequence[str]:
        """The first text of each example."""
        raise NotImplementedError

    @property
    def groups(self) -> Sequence[str]:
        """A text for each example. Examples that share one are held out together."""
        return self.inputs

    def __len__(self) -> int:
        return len(self.inputs)

    def select(self, rows: np.ndarray) -> Self:
        """Return the examples in these rows.

        Every attribute must hold one item for each example.
        """
        selected = copy.copy(self)
        for name, values in vars(self).items():
            if values is not None:
                setattr(selected, name, pick(values, rows))
        return selected


class PlainTexts(Examples):
    """Real texts that answer no prompt, for a language model.

    A batch has `target` and `target_ids`.
    """

    description = "plain texts"

    def __init__(self, texts: Texts) -> None:
        self.texts = as_sequence(texts)

    @property
    def inputs(self) -> Sequence[str]:
        return self.texts


class Prompts(Examples):
    """Sources with no targets, which is all that a reward needs.

    A batch has `source` and `source_ids`.
    """

    description = "prompts"

    def __init__(self, sources: Texts) -> None:
        self.sources = as_sequence(sources)

    @property
    def inputs(self) -> Sequence[str]:
        return self.sources


class Pairs(Examples):
    """Sources and their targets, or prompts and their completions.

    A target may be a dictionary or a list, which stands for its JSON.

    A batch has `source`, `source_ids`, `target` and `target_ids`.
    """

    description = "pairs"

    def __init__(self, sources: Texts, targets: Texts) -> None:
        self.sources = as_sequence(sources, "sources")
        self.targets = as_sequence(with_json_values(targets), "targets")
        check_same_count(sources=self.sources, targets=self.targets)

    @property
    def inputs(self) -> Sequence[str]:
        return self.sources


class DomainPairs(Pairs):
    """Pairs, each with the index of its target's domain."""

    def __init__(self, sources: Texts, targets: Texts, domains: np.ndarray) -> None:
        super().__init__(sources, targets)
        self.domains = domains


class Preferences(Examples):
    """Preference pairs, from a list of `ratings.Choice`.

    A batch has what one of `Pairs` has, with the chosen replies as its targets, and also
    `rejected` and `rejected_ids`.
    """

    description = "a list of ratings.Choice"

    def __init__(self, choices: Iterable[Any]) -> None:
        ratings = as_ratings(choices)
        pairs = [rating for rating in ratings if isinstance(rating, Choice)]
        if len(pairs) < len(ratings):
            raise InputError(
                "a Trainer learns from preference pairs; for scores, fit a RewardModel"
            )
        check_informative(ratings)
        self.sources = prompts_of(pairs)
        self.chosen = [pair.chosen for pair in pairs]
        self.rejected = [pair.rejected for pair in pairs]

    @property
    def inputs(self) -> Sequence[str]:
        return self.sources


class TwoCorpora(Examples):
    """Texts of two domains with no pairs, as `{domain: texts}`. Blank ones are left out.

    In a batch, `target_ids` are a real text of the row's `domain`, and `source` and `source_ids`
    are an unrelated text of the other.
    """

    description = "two corpora, as {domain: texts}"

    def __init__(self, corpora: Mapping[str, Texts]) -> None:
        self.corpora = {name: without_blanks(texts, name) for name, texts in corpora.items()}
        for name, texts in self.corpora.items():
            if not texts:
                raise InputError(f"the corpus {name} has no text")

    @property
    def inputs(self) -> Sequence[str]:
        return next(iter(self.corpora.values()), [])

    def select(self, rows: np.ndarray) -> Self:
        raise InputError("with two corpora, give validation_data={domain: texts}")
