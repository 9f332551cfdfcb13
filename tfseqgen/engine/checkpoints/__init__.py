"""Checkpoints: what tells one run from another, the state of a run, and the file for both."""
