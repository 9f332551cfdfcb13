"""Choices that the command line shows. They need no TensorFlow."""

VALIDATION_METRICS = ("bleu", "chrf", "rouge", "rouge1", "rouge2")
