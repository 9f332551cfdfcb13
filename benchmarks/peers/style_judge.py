"""How often a logistic regression on words and word pairs finds the style that was asked for, and
how often an output reads about as well as its source under distilgpt2."""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from surprisal import surprisals

MARGIN = 0.5  # Nats a token.

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
a, b = job["corpora"]
counter = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", min_df=2)
judge = make_pipeline(counter, LogisticRegression(solver="liblinear"))
judge.fit(a + b, ["a"] * len(a) + ["b"] * len(b))
before = {to: surprisals(texts)[0] for to, texts in job["sources"].items()}
scores = {}
for name, outputs in job["systems"].items():
    is_right = [judge.predict(texts) == to for to, texts in outputs.items()]
    is_fluent = [surprisals(texts)[0] <= before[to] + MARGIN for to, texts in outputs.items()]
    scores[name] = {"accuracy": 100 * np.mean(is_right), "fluency": 100 * np.mean(is_fluent)}
print(json.dumps(scores))
