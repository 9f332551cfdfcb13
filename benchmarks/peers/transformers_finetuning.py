"""Fine-tunes for some minutes, in length-sorted batches of 8 at 1e-3, and answers the inputs."""

import json
import random
import sys
import time
from pathlib import Path

import torch
import transformers_common as common

name, work, seconds = sys.argv[1], Path(sys.argv[2]), 60 * float(sys.argv[3])
sources, targets, inputs = (
    (work / file).read_text(encoding="utf-8").splitlines()
    for file in ("sources", "targets", "inputs")
)
torch.manual_seed(0)
random.seed(0)
tokenizer, model = common.load(name)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=0, fused=True)
lengths = [len(ids) for ids in tokenizer(sources).input_ids]


def batches():
    while True:
        order = sorted(range(len(sources)), key=lambda row: (lengths[row], random.random()))
        starts = range(0, len(order), 8)
        for start in random.sample(starts, len(starts)):
            yield order[start : start + 8]


model.train()
start = time.monotonic()
for step, rows in enumerate(batches()):
    left = 1 - (time.monotonic() - start) / seconds
    if left <= 0:
        print(f"Transformers took {step} steps.", file=sys.stderr)
        break
    optimizer.param_groups[0]["lr"] = 1e-3 * left  # The linear decay of its Trainer.
    pairs = [sources[row] for row in rows], [targets[row] for row in rows]
    model(**common.training_batch(tokenizer, model, *pairs)).loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
model.eval()
parts = [inputs[start : start + 32] for start in range(0, len(inputs), 32)]
print(json.dumps([text for part in parts for text in common.greedy(tokenizer, model, part, 256)]))
