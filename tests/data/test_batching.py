import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseqgen import InputWarning
from tfseqgen.data.batching import Batches
from tfseqgen.text import END_ID, WordTokenizer
from tfseqgen.tokenizers.column import Column

TOKENIZER = WordTokenizer(["a"])


def column(lengths, max_length=99):
    return Column.encode("target", ["a " * length for length in lengths], TOKENIZER, max_length)


EVERY_LENGTH = column(range(31))


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2), min_size=1), st.integers(1, 80))
def test_a_pass_holds_every_row_once_within_the_budget(pairs, budget):
    sources, targets = np.array(pairs).T
    columns = {"source": EVERY_LENGTH.select(sources), "target": EVERY_LENGTH.select(targets)}
    batches = Batches(columns, batch_tokens=budget)
    groups = batches.plan(np.random.default_rng(0))
    assert len(groups) == len(batches)
    assert sorted(np.concatenate(groups)) == list(range(len(pairs)))
    for rows in groups:
        batch = batches.take(rows)
        assert len(rows) == 1 or max(batch["source_ids"].size, batch["target_ids"].size) <= budget
        assert list((batch["target_ids"] > END_ID).sum(axis=1)) == [targets[row] for row in rows]


def test_a_cut_text_gets_no_end_token_and_is_reported():
    with pytest.warns(InputWarning, match="1 of 3 targets were cut to 3 tokens.*line 3, with 9"):
        ids = column([1, 3, 9], max_length=3).padded(np.arange(3))
    assert ids.tolist() == [[4, END_ID, 0], [4, 4, 4], [4, 4, 4]]
