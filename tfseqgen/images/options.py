"""The choices and defaults of an image comparison. It imports nothing, so `--help` is quick."""

METRICS = ("fid", "is", "kid", "precision", "recall")
SAMPLE_SIZE = 5000
