"""The base of everything that has `fit`."""
