"""Holding every output to a JSON Schema, a regular expression or a list of choices."""
