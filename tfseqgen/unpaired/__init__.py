"""The searches that make pseudo-pairs from two corpora."""
