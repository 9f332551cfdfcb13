"""Objectives that need no pairs: they learn from two corpora."""
