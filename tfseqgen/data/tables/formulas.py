"""Keeping a text from being run as a formula when a spreadsheet opens its file."""

import re

# A quote may come first, since a spreadsheet takes it off. A plain number is no formula. A text
# that looks escaped already is escaped again, so that it comes back as it was.
_FORMULA = r"""'*(?![-+]?\d+([.,]\d+)?\Z)([\s"]*[-=+@＝＋－＠]|[\t\r])"""


def escape_formula(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if re.match(f"'{_FORMULA}", text) else text
