"""LSTMs with attention."""
