"""Scoring by a table, in which the rows that share a source are that source's references."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from tfseqgen.errors import InputError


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
    chosen = {}
    for name, texts in outputs.items():
        if len(texts) == len(sources):
            chosen[name] = [texts[rows[0]] for rows in rows_of.values()]
        elif len(texts) == len(rows_of):
            chosen[name] = list(texts)
        else:
            raise InputError(
                f"{name}: has {len(texts)} outputs, but the table has {len(sources)} rows and "
                f"{len(rows_of)} distinct sources"
            )
    references = [
        [targets[row] for row in rows if targets[row].strip()] or [""] for rows in rows_of.values()
    ]
    sets = [list(texts) for texts in itertools.zip_longest(*references)]
    return {"outputs": chosen, "sources": list(rows_of), "references": sets}
