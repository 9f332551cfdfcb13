"""Two corpora that have no pairs, in the batches of a parallel corpus."""

import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import TwoCorpora
from tfseqgen.data.texts import drawn_rows
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.rows import stack_padded

_COLUMNS = ("first", "second")


def require_two_domains(model: Generator, needed_by: str) -> None:
    """Raise `InputError` unless the model can read and write either of two domains."""
    if len(model.domains) != 2 or not model.shares_vocabulary:
        raise InputError(f"{needed_by} needs a model with two domains and one tokenizer")


def in_domain_order(examples: TwoCorpora, model: Generator) -> TwoCorpora:
    """Return the corpora in the order of the model's domains."""
    if len(model.domains) != 2:
        raise InputError("to learn without pairs, a model needs two domains")
    if len({model.domain_index(name) for name in examples.corpora}) < 2:
        raise InputError(f"give a corpus for each of the domains {' and '.join(model.domains)}")
    if tuple(examples.corpora) == model.domains:
        return examples
    return TwoCorpora({name: examples.corpora[name] for name in model.domains})


def encode_corpora(examples: TwoCorpora, model: Generator, *, by_length: bool) -> Columns:
    """Encode rows of two unrelated texts, repeating the smaller corpus to the larger's size."""
    corpora = examples.corpora.values()
    count = max(map(len, corpora))
    rng = np.random.default_rng(0)
    columns = {}
    for name, texts in zip(_COLUMNS, corpora, strict=True):
        column = model.encode_corpus(texts)
        rows = drawn_rows(len(texts), count, rng)
        if by_length:  # Short beside short, which saves padding.
            rows = rows[np.argsort(column.lengths[rows], kind="stable")]
        columns[name] = column.select(rows)
    return columns


def directed(batch: Batch, domains: list[int]) -> Batch:
    """Return a batch for writing each of `domains`, whose rows take turns.

    A row's `target_ids` are a real text of its domain, and its source is one of the other.
    """
    targets = [_COLUMNS[domain] for domain in domains]
    sources = [_COLUMNS[1 - domain] for domain in domains]
    count = tf.size(batch[_COLUMNS[0]])
    turns = tf.reshape(tf.range(count)[:, None] + count * tf.range(len(domains)), [-1])
    stacked = {
        "source": tf.concat([batch[name] for name in sources], axis=0),
        "source_ids": stack_padded([batch[f"{name}_ids"] for name in sources]),
        "target_ids": stack_padded([batch[f"{name}_ids"] for name in targets]),
        "domain": tf.repeat(domains, count),
    }
    return Batch({name: tf.gather(column, turns) for name, column in stacked.items()}, TwoCorpora)
