"""Choices that the command line shows. They need no TensorFlow."""

ARCHITECTURES = ("transformer", "recurrent")
WIDTH = 128
HEADS = 4
DROPOUT = 0.1
