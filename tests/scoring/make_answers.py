"""Records what bert-score and Transformers answer for the tiny checkpoints.

Run it with the peers' Python.
"""

import json
import math
from pathlib import Path

import bert_score
import torch
import transformers

CHECKPOINTS = Path(__file__).parents[1] / "pretrained" / "files"


def main():
    texts = json.loads((CHECKPOINTS / "answers.json").read_text(encoding="utf-8"))
    outputs, references = ([" ".join(x.split()) for x in texts[y]] for y in ("sources", "targets"))
    answers = {"outputs": outputs, "references": references, "bertscore": {}}
    for name in ("bert", "roberta"):
        scorer = bert_score.BERTScorer(model_type=str(CHECKPOINTS / name), num_layers=1)
        tokenizer = scorer._tokenizer  # A tiny checkpoint does not name its special tokens.
        tokenizer.cls_token_id, tokenizer.sep_token_id = tokenizer.encode("")
        tokenizer.pad_token_id, tokenizer.model_max_length = scorer._model.config.pad_token_id, 512
        # In a batch, a match with padding would lift a negative cosine to 0.
        scores = scorer.score(outputs, references, batch_size=1)
        answers["bertscore"][name] = [each.tolist() for each in scores]
    model = transformers.AutoModelForCausalLM.from_pretrained(CHECKPOINTS / "gpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKPOINTS / "gpt2")
    rows = [torch.tensor([[model.config.bos_token_id, *tokenizer.encode(x)]]) for x in outputs]
    loss = sum(model(ids, labels=ids).loss.item() * (ids.numel() - 1) for ids in rows)
    answers["perplexity"] = math.exp(loss / sum(ids.numel() - 1 for ids in rows))
    Path(__file__).with_name("answers.json").write_text(json.dumps(answers) + "\n", "utf-8")


if __name__ == "__main__":
    main()
