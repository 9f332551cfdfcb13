"""Defaults for TensorFlow that it reads once, on import. A variable that is set already wins."""

import os

# Any lower level reports a missing GPU as an error. Real errors reach Python as exceptions.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
