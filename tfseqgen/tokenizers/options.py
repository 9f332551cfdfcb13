"""Choices and defaults that the command line shows. They need no TensorFlow."""

TOKEN_KINDS = ("word", "subword", "character", "pass-through")
DEFAULT_MAX_SIZE = 16_000
DEFAULT_SUBWORDS = 4000
