"""The `train` recipe."""
