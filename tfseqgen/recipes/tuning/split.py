"""The three parts of a tuning run's data: to learn from, to choose the epoch by, and to test on."""

import dataclasses

from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences
from tfseqgen.data.ratings import Choice, hold_out_ratings, prompts_of, rating_groups
from tfseqgen.data.texts import spread_rows
from tfseqgen.recipes.corpus import FEWEST_TO_CHOOSE, Corpus
from tfseqgen.results.verdict import FEWEST_TO_TEST

_MOST_COMPARED = 1000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Split:
    """A run's data.

    Attributes:
        choosing: held-out examples, or None if there are too few.
        compared: the texts of the closing table. They are the test's, if there is one.
        is_held_out: whether the run did not learn from those.
        lack_of_test: why no examples are left for a test, as a clause. It is empty if some are.
        tested_choices: for DPO, the held-out pairs that its agreement is measured on.
        unit: what an example is called.
    """

    training: Examples
    choosing: Examples | None
    compared: Examples
    is_held_out: bool
    lack_of_test: str
    unit: str
    description: str
    tested_choices: list[Choice] = dataclasses.field(default_factory=list)


def split_of_texts(corpus: Corpus) -> Split:
    held_out = corpus.testing or corpus.choosing
    return Split(
        training=corpus.examples(),
        choosing=corpus.choosing,
        compared=held_out or at_most(corpus.examples(), _MOST_COMPARED),
        is_held_out=held_out is not None,
        lack_of_test="" if corpus.testing else corpus.lack_of_test(),
        unit=corpus.unit,
        description=corpus.describe(),
    )


def split_of_choices(choices: list[Choice], corpus: Corpus | None, has_prompts: bool) -> Split:
    """Split preference pairs. A corpus with targets serves only for the closing table."""
    training, held_out = hold_out_ratings(choices)
    held_out = [x for x in held_out if x.chosen != x.rejected]
    groups = rating_groups(held_out)
    names = sorted(set(groups))
    choosing = tested = held_out
    share = f"only {len(held_out)}" if held_out else "none"
    lack_of_test = f"{share} of the {len(choices)} pairs could be held out"
    if len(names) >= 2 * FEWEST_TO_TEST:
        for_test, lack_of_test = set(names[1::2]), ""
        choosing = [x for x, group in zip(held_out, groups, strict=True) if group not in for_test]
        tested = [x for x, group in zip(held_out, groups, strict=True) if group in for_test]
    if corpus is not None:  # The run learns from none of these, but may from their prompts.
        compared = split_of_texts(corpus).compared
        learned = set(prompts_of(training))
        is_held_out = learned.isdisjoint(compared.inputs)
    else:  # The chosen replies then show what tuning has cost in perplexity.
        shown = tested or training[:_MOST_COMPARED]
        replies = [x.chosen for x in shown]
        compared = Pairs(prompts_of(shown), replies) if has_prompts else PlainTexts(replies)
        is_held_out = bool(tested)
    return Split(
        training=Preferences(training),
        choosing=Preferences(choosing) if len(names) >= FEWEST_TO_CHOOSE else None,
        compared=compared,
        is_held_out=is_held_out,
        lack_of_test=lack_of_test,
        unit="pair",
        description=f"Training on {len(training)} pairs; held out: {len(held_out)}.",
        tested_choices=tested,
    )


def at_most(examples: Examples, count: int) -> Examples:
    """Return up to `count` examples, evenly spaced."""
    return examples.select(spread_rows(len(examples), count))
