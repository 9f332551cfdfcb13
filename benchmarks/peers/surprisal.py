"""distilgpt2's surprisal at lowercased, tokenised texts, once they are as a person types them."""

import collections
import functools
import re

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
BATCH = 32
_found: dict[str, tuple[float, int]] = {}


def surprisals(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each text's mean in nats a token, with no end token, and its number of tokens."""
    tokenizer, model = _loaded()
    by_length = collections.defaultdict(list)
    for text in set(texts) - _found.keys():
        ids = tokenizer.encode(_typed(text))
        by_length[len(ids)].append((text, [tokenizer.bos_token_id, *ids]))
    for text, _ in by_length.pop(0, []):
        _found[text] = (np.inf, 1)
    for length, group in by_length.items():
        for start in range(0, len(group), BATCH):
            part, rows = zip(*group[start : start + BATCH], strict=True)
            ids = torch.tensor(rows)
            with torch.no_grad():
                log_probs = model(ids[:, :-1]).logits.log_softmax(2).gather(2, ids[:, 1:, None])
            for text, mean in zip(part, log_probs.mean((1, 2)).tolist(), strict=True):
                _found[text] = (-mean, length)
    means, lengths = np.array([_found[text] for text in texts]).T
    return means, lengths


@functools.cache
def _loaded() -> tuple:
    return AutoTokenizer.from_pretrained(NAME), AutoModelForCausalLM.from_pretrained(NAME)


def _typed(text: str) -> str:
    attached = {"n't", "'s", "'m", "'re", "'ve", "'ll", "'d", *".,!?;:%)"}
    words = text.lower().split()
    typed = "".join(x if x.startswith(tuple(attached)) else f" {x}" for x in words).lstrip()
    typed = re.sub(r"\bi\b", "I", typed)
    return typed[:1].upper() + typed[1:]
