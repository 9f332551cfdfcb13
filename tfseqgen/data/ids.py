"""The four ids that every tokenizer reserves."""

PADDING_ID, START_ID, END_ID, UNKNOWN_ID = range(4)
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
