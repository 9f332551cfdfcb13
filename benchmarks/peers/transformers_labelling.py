"""The inputs a second that Transformers answers, sorted by length, at its best batch size."""

import json
import sys
import time
from pathlib import Path

import torch
import transformers_common as common

name, prompts = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
tokenizer, model = common.load(name)
prompts.sort(key=len)


def rate(size):
    start = time.perf_counter()
    for first in range(0, len(prompts), size):
        common.greedy(tokenizer, model, prompts[first : first + size], 256)
    return len(prompts) / (time.perf_counter() - start)


with torch.no_grad():
    print(max(map(rate, (64, 128))))
