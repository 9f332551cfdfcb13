"""Files, tables, examples and batches."""
