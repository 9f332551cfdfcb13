"""BERTScore, MAUVE and ROUGE by bert-score, mauve-text and rouge-score."""

import json
import sys
import time
from pathlib import Path

import bert_score
import mauve
import numpy as np
from mauve.compute_mauve import get_features_from_input
from rouge_score.rouge_scorer import RougeScorer

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
found: dict = {"bertscore": {}, "mauve": {}}

for encoder, layer in job["encoders"].items():
    scorer = bert_score.BERTScorer(model_type=encoder, num_layers=layer)
    start = time.perf_counter()
    scores = scorer.score(job["outputs"], job["references"])
    seconds = time.perf_counter() - start
    found["bertscore"][encoder] = {"scores": [each.tolist() for each in scores], "seconds": seconds}


def last_states(texts: list[str]) -> np.ndarray:
    return get_features_from_input(None, None, texts, job["language_model"], 1024, -1, "", 32)


real = last_states(job["real"])
for name, texts in job["systems"].items():
    states = last_states(texts)
    runs = [mauve.compute_mauve(real, states, seed=seed) for seed in range(10)]
    found["mauve"][name] = [float(run.mauve) for run in runs]

rouge = RougeScorer(["rouge1", "rouge2", "rougeL", "rougeLsum"], use_stemmer=True)
lines = [rouge.score(reference, output) for output, reference in job["summaries"]]
found["rouge"] = {name[5:]: [line[name].fmeasure for line in lines] for name in lines[0]}
print(json.dumps(found))
