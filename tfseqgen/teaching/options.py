"""Defaults that the commands show without loading TensorFlow."""

KEY_VARIABLE = "TFSEQGEN_TEACHER_KEY"
REQUESTS = 4  # At a time, to a server.
MAX_LABEL_TOKENS = 256  # From a server.
SAMPLING_TEMPERATURE = 0.7
SMALL_STUDENT = "hf://google/flan-t5-small"
FEWEST_FOR_A_NEW_STUDENT = 20_000  # Pairs.
LABELLING_SHARE = 1 / 3  # Of a run's minutes, at most.
