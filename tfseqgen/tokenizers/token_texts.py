"""What each token adds to a text, exactly, for a constraint to follow."""

from typing import Any, NamedTuple


class TokenTexts(NamedTuple):
    """Three arrays or tensors of one shape.

    Attributes:
        texts: bytes, which may be a part of a character.
        has_space: whether a space goes before the token, unless it is first or glued.
        glues_next: whether the next token is glued to it.
    """

    texts: Any
    has_space: Any
    glues_next: Any


class SourceTokens(NamedTuple):
    """Tokens whose text depends on the input, such as a copied word: each part [rows, count].

    Attributes:
        ids: with padding where a row has fewer.
    """

    ids: Any
    tokens: TokenTexts
