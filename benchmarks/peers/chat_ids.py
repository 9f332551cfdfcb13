"""The ids that Transformers gives for conversations: whole, and as the prompts of their ends."""

import json
import sys
from pathlib import Path

import transformers

tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
conversations = json.loads(Path(sys.argv[2]).read_text())


def ids(messages, **options):
    return tokenizer.apply_chat_template(messages, return_dict=False, **options)


prompts = [ids(messages[:-1], add_generation_prompt=True) for messages in conversations]
print(json.dumps({"prompts": prompts, "wholes": [*map(ids, conversations)]}))
