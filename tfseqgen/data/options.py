"""Defaults that the command line shows. They need no TensorFlow."""

# What data sets call a column of conversations.
MESSAGE_COLUMNS = ("messages", "conversations", "conversation")
# And the reply that follows one. Not `output`, which `generate` adds.
REPLY_COLUMNS = ("completion", "response")
# A table's columns of sources and of targets, in the order in which they are tried.
USUAL_COLUMNS = (
    ("source", "target"),
    ("prompt", "completion"),
    *((name, reply) for name in MESSAGE_COLUMNS for reply in REPLY_COLUMNS),
    *((None, name) for name in MESSAGE_COLUMNS),
    ("instruction", "output"),
    ("instruction", "response"),
    (None, "text"),
    ("prompt", None),
    ("source", None),
    ("instruction", None),
)
# The column that `generate` writes after its outputs, and its values.
REASON_COLUMN = "finish_reason"
FINISH_REASONS = ("stop", "length")
