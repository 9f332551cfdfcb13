"""Times one job of `pretrained_speed.py`."""

import json
import sys
import time
from pathlib import Path

import peft
import torch
import transformers_common as common

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
tokenizer, model = common.load(job["model"])
if job["lora"]:
    settings = peft.LoraConfig(
        r=job["lora"], lora_alpha=2 * job["lora"], target_modules="all-linear"
    )
    model = peft.get_peft_model(model, settings)
if job["task"] == "train":
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=1e-4, weight_decay=0, fused=True)
    model.train()

ends, outputs = [], []
for sources, targets in job["batches"]:
    if job["task"] == "train":
        batch = common.training_batch(tokenizer, model, sources, targets)
        model(**batch, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    else:
        outputs.append(common.greedy(tokenizer, model, sources, job["max_length"]))
    ends.append(time.time())
print(json.dumps({"ends": ends, "outputs": outputs}))
