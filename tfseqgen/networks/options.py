"""Choices that the command line shows. They need no TensorFlow."""

ARCHITECTURES = ("transformer", "recurrent")
