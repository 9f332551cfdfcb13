"""From texts and conversations to ids, and back: one preprocessor for each way of reading."""
