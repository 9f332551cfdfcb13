"""The `distill` recipe."""
