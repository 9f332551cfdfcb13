"""Google's stemmed ROUGE-1 F of summaries, and of as many of each article's first words."""

import json
import sys
from pathlib import Path
from statistics import mean

from rouge_score.rouge_scorer import RougeScorer

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
scorer = RougeScorer(["rouge1"], use_stemmer=True)


def rouge(outputs: list[str]) -> float:
    return 100 * mean(x["rouge1"].fmeasure for x in map(scorer.score, job["references"], outputs))


scores = {}
for name, outputs in job["systems"].items():
    lengths = [len(text.split()) for text in outputs["b"]]
    leads = [" ".join(x.split()[:count]) for x, count in zip(job["sources"], lengths, strict=True)]
    scores[name] = {"ROUGE-1": rouge(outputs["b"]), "words": mean(lengths), "lead": rouge(leads)}
print(json.dumps(scores))
