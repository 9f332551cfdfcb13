"""The last part of a generator: from hidden states to the distribution of the next token."""
