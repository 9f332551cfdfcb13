"""Defaults that the command line shows. They need no TensorFlow."""

LENGTH_PENALTY = 1.0
N_BEST = 1
TEMPERATURE = 1.0
# For the best of n by a reward in nats: a reconstructor's or a discriminator's.
TEMPERATURE_BESIDE_NATS = 0.7
LOG_PROB_BESIDE_NATS = 3.0
