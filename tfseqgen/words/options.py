"""The skip-gram's choices and defaults. It imports nothing, so `--help` needs no TensorFlow."""

# The first of each is the default.
DECODERS = ("gaussian", "softmax", "css", "hinge")
VARIANCES = ("spherical", "diagonal")

LATENT_DIM = 100
WINDOW_RADIUS = 5
SUBSAMPLING = 1e-4
MIN_COUNT = 5
MAX_SIZE = 200_000
EPOCHS = 5  # A small corpus gets more.
USUAL_SENSES = 6  # At most, unless more are asked for.
