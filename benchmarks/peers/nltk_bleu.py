"""Tokenises files as Texygen does, or times NLTK's Self-BLEU on the first lines of one."""

import json
import sys
import time
from pathlib import Path

from nltk import word_tokenize
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

lines = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
texts = [word_tokenize(line, preserve_line=True) for line in lines]
if sys.argv[1] == "tokenize":
    print(json.dumps([" ".join(words) for words in texts]))
else:
    texts, smoothing, start = (
        texts[: int(sys.argv[3])],
        SmoothingFunction().method1,
        time.perf_counter(),
    )
    scores = [
        sentence_bleu(texts[:number] + texts[number + 1 :], words, smoothing_function=smoothing)
        for number, words in enumerate(texts)
    ]
    print(json.dumps({"value": sum(scores) / len(scores), "seconds": time.perf_counter() - start}))
