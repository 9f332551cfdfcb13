"""The `tune` recipe."""
