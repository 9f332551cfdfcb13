"""Choices and defaults that the command line shows. They need no TensorFlow."""

ARCHITECTURES = ("transformer", "recurrent")
WIDTH = 128
HEADS = 4
DROPOUT = 0.1
TRANSFORMER_DEPTH = 2
RECURRENT_DEPTH = 1
# The peak learning rates of a backbone from scratch, by the purpose of its training.
PEAK_RATES = {"likelihood": 1e-2, "fine_tuning": 1e-3, "scoring": 2e-3, "critic": 1e-2}
TRAINED_SHARE = 0.05  # Of the rate for likelihood, once the backbone has been trained.
