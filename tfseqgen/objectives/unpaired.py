"""Two corpora that have no pairs, in the batches of a parallel corpus."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.ops.rows import stack_padded
from tfseqgen.text.batching import Batch, Columns
from tfseqgen.text.texts import Texts, drawn_rows, without_blanks

_COLUMNS = ("first", "second")


class Corpora(NamedTuple):
    """The texts of each of a model's two domains."""

    first: Sequence[str]
    second: Sequence[str]


def read_corpora(corpora: Mapping[str, Texts], model: Generator) -> Corpora:
    if len(model.domains) != 2:
        raise InputError("to learn without pairs, a Seq2Seq needs two domains")
    if len({model.domain_index(name) for name in corpora}) < 2:
        raise InputError(f"give a corpus for each of the domains {' and '.join(model.domains)}")
    sides = [without_blanks(corpora[name], name) for name in model.domains]
    for name, texts in zip(model.domains, sides, strict=True):
        if not texts:
            raise InputError(f"the corpus {name} has no text")
    return Corpora(*sides)


def encode_corpora(corpora: Corpora, model: Seq2Seq, *, by_length: bool) -> Columns:
    """Rows of two unrelated texts. The smaller corpus is repeated to the size of the larger."""
    count, shuffler = max(map(len, corpora)), np.random.default_rng(0)
    columns = {}
    for name, texts in zip(_COLUMNS, corpora, strict=True):
        column = model.encode_sources(texts, "text")
        rows = drawn_rows(len(texts), count, shuffler)
        if by_length:  # Short beside short, which saves padding.
            rows = rows[np.argsort(column.lengths[rows], kind="stable")]
        columns[name] = column.select(rows)
    return columns


def is_unpaired(batch: Batch) -> bool:
    return _COLUMNS[0] in batch


def directed(batch: Batch, domains: list[int]) -> Batch:
    """A batch for writing each of `domains`, whose rows take turns.

    A row's `target_ids` are a real text of its domain, and its source is one of the other.
    """
    targets, sources = ([_COLUMNS[abs(flip - each)] for each in domains] for flip in (0, 1))
    count = tf.size(batch[_COLUMNS[0]])
    turns = tf.reshape(tf.range(count)[:, None] + count * tf.range(len(domains)), [-1])
    stacked = {
        "source": tf.concat([batch[name] for name in sources], axis=0),
        "source_ids": stack_padded([batch[f"{name}_ids"] for name in sources]),
        "target_ids": stack_padded([batch[f"{name}_ids"] for name in targets]),
        "domain": tf.repeat(domains, count),
    }
    return {name: tf.gather(column, turns) for name, column in stacked.items()}
