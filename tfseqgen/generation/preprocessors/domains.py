"""The languages or styles that a generator can be told to write."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.batching import Columns, Numbers
from tfseqgen.data.examples import DomainPairs, Examples, Pairs
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import as_texts
from tfseqgen.engine.inputs import as_examples, unpack_arguments
from tfseqgen.errors import InputError


def checked_domains(domains: Sequence[str]) -> tuple[str, ...]:
    names = tuple(as_texts(domains, "domains"))
    if names and not (2 <= len(set(names)) == len(names) and all(map(str.strip, names))):
        raise InputError(f"domains must be two or more different names, not {names}")
    return names


def domain_pairs(by_name: Mapping[str, Any], index_of: Callable[[str], int]) -> DomainPairs:
    """Read pairs from `{name: (sources, targets)}`."""
    sources, targets, domains = [], [], []
    for name, data in by_name.items():
        pairs = as_examples(*unpack_arguments(data))
        if not isinstance(pairs, Pairs):
            raise InputError(f"{name} needs (sources, targets); a Trainer learns without pairs")
        sources.append(pairs.sources)
        targets.append(pairs.targets)
        domains += [index_of(name)] * len(pairs)
    return DomainPairs(
        Lines(itertools.chain(*sources)), Lines(itertools.chain(*targets)), np.array(domains)
    )


def with_domains(columns: Columns, examples: Examples, domains: Sequence[str]) -> Columns:
    """Add a column of the examples' domains. Examples that name none are in the last."""
    if not domains:
        return columns
    if isinstance(examples, DomainPairs):
        indices = examples.domains
    else:
        indices = np.full(len(examples), len(domains) - 1)
    return {**columns, "domain": Numbers(indices.astype(np.int32))}
