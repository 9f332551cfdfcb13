"""Style transfer, summarization and translation from two corpora with no pairs."""
