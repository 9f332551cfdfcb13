"""Word lists that `align --word-list` wrote when it still escaped signed numbers."""

import re


def upgraded_cell(cell: str) -> str:
    """Drop the apostrophe before a signed number, which is no formula and now gets none.

    >>> upgraded_cell("'-5"), upgraded_cell("'-ish")
    ('-5', "'-ish")
    """
    return re.sub(r"^'(?=[-+]\d+([.,]\d+)?$)", "", cell)
