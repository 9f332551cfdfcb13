"""Defaults that the command line shows. They need no TensorFlow."""

SCALE = (1, 5)
HOST = "127.0.0.1"
PORT = 8765
