"""What Transformers answers for each model of `pretrained_agreement.py`."""

import json
import sys
from pathlib import Path

import peft
import torch
import transformers
import transformers_common as common

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))


def generator_answers(name, adapters=None):
    tokenizer, model = common.load(name)
    if adapters:
        model = peft.PeftModel.from_pretrained(model, adapters)
    batch = common.training_batch(tokenizer, model, job["sources"], job["targets"])
    logits, labels = model(**batch).logits, batch["labels"]
    if not model.config.is_encoder_decoder:
        logits, labels = logits[:, :-1], labels[:, 1:]
    losses = torch.nn.functional.cross_entropy(
        logits.transpose(1, 2).double(), labels, reduction="none"
    )
    return {
        "ids": tokenizer(job["lines"]).input_ids,
        "numbers": (-losses.sum(1)).tolist(),
        "greedy": common.greedy(tokenizer, model, job["sources"], job["max_length"]),
    }


def encoder_answers(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    each = (tokenizer(text, return_tensors="pt") for text in job["sources"])
    states = torch.cat([model(**inputs).last_hidden_state[0] for inputs in each])
    return {"ids": tokenizer(job["lines"]).input_ids, "numbers": states.tolist()}


with torch.no_grad():
    answers = {name: generator_answers(*arguments) for name, arguments in job["generators"].items()}
    answers |= {name: encoder_answers(name) for name in job["encoders"]}
print(json.dumps(answers))
