"""Choices and defaults that the command line shows. They need no TensorFlow."""

CHECKPOINT_SECONDS = 30
DEFAULT_SEED = 0
STRATEGIES = ("mirrored", "multi-worker")
