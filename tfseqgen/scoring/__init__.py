"""Text metrics, judges and comparisons."""
