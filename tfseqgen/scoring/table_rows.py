"""Scoring by a table, in which the rows that share a source are that source's references."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tfseqgen.errors import InputError, InputWarning


def by_source(
    outputs: Mapping[str, Sequence[str]], sources: Sequence[str], targets: Sequence[str]
) -> dict[str, Any]:
    """`compare_texts`'s `outputs`, `sources` and `references`, with a line for each source.

    Args:
        outputs: each system's, for every row or for every distinct source. Of a source's several
            outputs, the first counts.
    """
    rows_of: dict[str, list[int]] = {}
    for row, source in enumerate(sources):
        rows_of.setdefault(source.strip(), []).append(row)
    references = {
        source: [targets[row] for row in rows if targets[row].strip()]
        for source, rows in rows_of.items()
    }
    scored = [source for source in rows_of if source and references[source]]
    if not scored:
        raise InputError("no row of the table has both a source and a reference")
    if blank := len(sources) - sum(len(references[source]) for source in scored):
        warnings.warn(f"left out {blank} rows with a blank side", InputWarning, stacklevel=2)

    chosen = {}
    for name, texts in outputs.items():
        if len(texts) == len(sources):
            chosen[name] = [texts[rows_of[source][0]] for source in scored]
        elif len(texts) == len(rows_of):
            output_of = dict(zip(rows_of, texts, strict=True))
            chosen[name] = [output_of[source] for source in scored]
        else:
            raise InputError(
                f"{name}: has {len(texts)} outputs, but the table has {len(sources)} rows and "
                f"{len(rows_of)} distinct sources"
            )
    sets = itertools.zip_longest(*(references[source] for source in scored))
    return {"outputs": chosen, "sources": scored, "references": [list(texts) for texts in sets]}
