"""The aligners' choices. It imports nothing, so that `--help` need not load TensorFlow."""

GROWING = "grow-diag-final-and"
METHODS = ("agreement", "forward", "reverse", "intersection", "union", GROWING)
THRESHOLD = 0.5
ENCODER_THRESHOLD = 0.45
