"""Users' text, made fit to show to a person."""

import regex

# What can move the cursor, start an escape sequence or reorder a line.
_STEERING = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    r"""Return the text with its control characters spelled out.

    >>> print(harmless("\x1b[2Jhi"))
    \x1b[2Jhi
    """
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)


def harmless_lines(text: str) -> list[str]:
    r"""Return the text's lines, with spaces for tabs and other control characters spelled out.

    >>> harmless_lines("if x:\r\n\tbell('\a')")
    ['if x:', "    bell('\\x07')"]
    """
    return [harmless(line.expandtabs(4)) for line in regex.split(r"\r?\n", text)]
