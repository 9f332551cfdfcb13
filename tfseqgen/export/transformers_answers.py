"""Prints what Transformers answers from a folder. It runs in a process of its own, as a script."""

import json
import sys
from typing import Any


def answers(folder: str, base: str | None, prompts: list[Any], new_tokens: int) -> list[tuple]:
    """Return each prompt's ids, a greedy output's, and their log-probabilities.

    Args:
        base: the model to load the folder's adapters onto, if that is what it holds.
    """
    import torch
    import transformers

    name, _, revision = (base or folder).partition("@") if base else (folder, "", "")
    where = {"pretrained_model_name_or_path": name, "revision": revision or None}
    is_seq2seq = transformers.AutoConfig.from_pretrained(**where).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(**where, dtype=torch.float32)
    tokenizer = None
    if base:
        import peft

        model = peft.PeftModel.from_pretrained(model, folder)
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    results = []
    for prompt in prompts:
        if tokenizer is None:
            ids = prompt
        elif isinstance(prompt, str):
            ids = tokenizer(prompt).input_ids
        else:
            ids = tokenizer.apply_chat_template(
                prompt, add_generation_prompt=True, return_dict=True
            )["input_ids"]
        search = {"do_sample": False, "num_beams": 1, "max_new_tokens": new_tokens}
        with torch.no_grad():
            output = model.generate(
                input_ids=torch.tensor([ids]),
                return_dict_in_generate=True,
                output_logits=True,
                **search,
            )
        written = output.sequences[0, -len(output.logits) :]
        log_probs = torch.cat(output.logits).log_softmax(-1).gather(1, written[:, None])[:, 0]
        results.append((ids, written.tolist(), log_probs.tolist()))
    return results


if __name__ == "__main__":
    print(json.dumps(answers(**json.load(sys.stdin))))
