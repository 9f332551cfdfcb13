import numpy as np
import pytest

from tfseqgen.data.holding_out import held_out_by_position, held_out_rows, hold_out
from tfseqgen.data.learned_sources import LearnedSources

LINES = [f"line {number}" for number in range(5000)]


def held(lines, learned=None):
    return set(np.array(lines)[held_out_rows(lines, None, learned or LearnedSources())])


def test_a_source_keeps_its_side_when_lines_are_added_sorted_or_respelled():
    before = held(LINES)
    assert 200 < len(before) < 300
    assert held(["a new line", *LINES]) - {"a new line"} == before == held(LINES[::-1])
    assert {x.strip().lower() for x in held([f" {x.upper()}" for x in LINES])} == before


def test_rows_that_share_a_source_stay_together():
    sources = LINES[:1000] * 3
    (kept, _), (held_out, targets) = hold_out(sources, [str(n) for n in range(3000)])
    assert not set(kept) & set(held_out) and len(targets) == 3 * len(set(held_out)) > 0


def test_what_a_model_has_learned_is_never_held_out():
    learned = LearnedSources().with_sources(LINES[:2500])
    stored = LearnedSources.from_dict(learned.to_dict())
    unseen = held(LINES, stored)
    assert len(unseen) > 80 and not unseen & set(LINES[:2500])
    assert not held(LINES[:2500], stored)


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_model_of_the_first_releases_is_judged_on_the_lines_that_they_held_out(repeats):
    lines = LINES[:4000] + LINES[:1000] * (repeats - 1)
    was_held = held_out_by_position(len(lines))
    trained_on = set(np.array(lines)[~was_held])
    assert held(lines, LearnedSources(by_position=True)) == set(lines) - trained_on != set()
