"""Scores with their confidence intervals, distances between sets of features, and the report."""
