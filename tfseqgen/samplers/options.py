"""Defaults that the command line shows. They need no TensorFlow."""

LENGTH_PENALTY = 1.0
N_BEST = 1
TEMPERATURE = 1.0
