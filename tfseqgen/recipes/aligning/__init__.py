"""The `align` recipe."""
