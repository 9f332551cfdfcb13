"""Defaults that the command line shows. They need no TensorFlow."""

UNPAIRED_MINUTES = 17
