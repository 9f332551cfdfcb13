"""The skip-gram's choices. It imports nothing, so that `--help` need not load TensorFlow."""

# The first of each is the default.
DECODERS = ("gaussian", "softmax", "css", "hinge")
VARIANCES = ("spherical", "diagonal")
