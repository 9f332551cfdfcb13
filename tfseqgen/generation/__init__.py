"""Generators and scorers: a head on a backbone, and their exports."""
