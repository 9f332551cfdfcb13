"""Google's stemmed ROUGE F of summaries, and their perplexity as a multiple of the references'."""

import json
import sys
from pathlib import Path

import numpy as np
from rouge_score.rouge_scorer import RougeScorer
from surprisal import surprisals

KINDS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L"}
EVERY = 4  # The perplexity is of every fourth text.


def perplexity(texts: list[str]) -> float:
    means, lengths = surprisals([text for text in texts[::EVERY] if text.strip()])
    return float(np.exp(np.average(means, weights=lengths)))


job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
scorer = RougeScorer(list(KINDS), use_stemmer=True)
scores = {}
for name, outputs in job["systems"].items():
    found = list(map(scorer.score, job["references"], outputs["b"]))
    scores[name] = {
        **{KINDS[kind]: 100 * np.mean([x[kind].fmeasure for x in found]) for kind in KINDS},
        "words": np.mean([len(text.split()) for text in outputs["b"]]),
        "perplexity ratio": perplexity(outputs["b"]) / perplexity(job["references"]),
    }
print(json.dumps(scores))
