"""Defaults that the command line shows. They need no TensorFlow."""

# A table's columns of sources and of targets, in the order in which they are tried.
USUAL_COLUMNS = (
    ("source", "target"),
    ("prompt", "completion"),
    (None, "messages"),
    (None, "text"),
    ("prompt", None),
    ("source", None),
)
