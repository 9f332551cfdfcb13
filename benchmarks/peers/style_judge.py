"""How often a logistic regression on words and word pairs finds the style that was asked for."""

import json
import sys
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
a, b = job["corpora"]
counter = CountVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", min_df=2)
judge = make_pipeline(counter, LogisticRegression(solver="liblinear"))
judge.fit(a + b, ["a"] * len(a) + ["b"] * len(b))
accuracies = {
    name: 100 * np.mean([judge.predict(texts) == to for to, texts in outputs.items()])
    for name, outputs in job["systems"].items()
}
print(json.dumps(accuracies))
