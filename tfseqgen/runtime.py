"""Defaults for TensorFlow that it reads once, on import. A variable that is set already wins."""

import os

# Errors still show, and reach Python as exceptions anyway.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
