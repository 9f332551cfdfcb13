"""Teachers, and the labels that they write for a student."""
