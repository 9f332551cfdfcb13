"""Tensor helpers that know nothing of text or models."""
