"""Loading, batching and generating with Transformers, in float32."""

import torch
import transformers

IGNORED = -100


def load(name):
    is_seq2seq = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, kind.from_pretrained(name, dtype=torch.float32)


def padded(rows, filler):
    rows = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=filler)


def training_batch(tokenizer, model, sources, targets):
    inputs = tokenizer(sources).input_ids
    if model.config.is_encoder_decoder:
        labels = tokenizer(text_target=targets).input_ids
    else:
        completions = tokenizer(targets, add_special_tokens=False).input_ids
        pairs = [
            (x, [*y, tokenizer.eos_token_id]) for x, y in zip(inputs, completions, strict=True)
        ]
        inputs = [x + y for x, y in pairs]
        labels = [[IGNORED] * len(x) + y for x, y in pairs]
    return {
        "input_ids": padded(inputs, tokenizer.pad_token_id),
        "attention_mask": padded([[1] * len(row) for row in inputs], 0),
        "labels": padded(labels, IGNORED),
    }


def greedy(tokenizer, model, sources, max_length):
    side = "right" if model.config.is_encoder_decoder else "left"
    inputs = tokenizer(sources, return_tensors="pt", padding=True, padding_side=side)
    ids = model.generate(
        **inputs,
        max_new_tokens=max_length,
        num_beams=1,
        do_sample=False,
        pad_token_id=tokenizer.pad_token_id,
    )
    if not model.config.is_encoder_decoder:
        ids = ids[:, inputs.input_ids.shape[1] :]
    return tokenizer.batch_decode(ids, skip_special_tokens=True)
