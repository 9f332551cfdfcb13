"""The choices and defaults of an image comparison. It imports nothing, so `--help` is quick."""

METRICS = (
    *("fid", "fd_infinity", "is", "kid", "precision", "recall", "density", "coverage"),
    *("memorisation", "train_distance"),
)
SAMPLE_SIZE = 5000
HUB_EXTRACTORS = ("hf://timm/inception_v3.tv_in1k", "hf://facebook/dinov2-small")
EXTRACTOR = "keras"
