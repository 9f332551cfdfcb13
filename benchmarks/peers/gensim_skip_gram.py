"""gensim's skip-gram: a window of 5, and words that occur 5 times or more."""

import gzip
import sys

import gensim
import numpy as np

epochs, dimensions, out, *paths = sys.argv[1:]


class Lines:
    def __iter__(self):
        for path in paths:
            with gzip.open(path, "rt", encoding="utf-8") as file:
                yield from map(str.split, file)


sizes = {"epochs": int(epochs), "vector_size": int(dimensions)}
model = gensim.models.Word2Vec(Lines(), sg=1, sample=1e-4, workers=2, **sizes)
np.savez(out, words=model.wv.index_to_key, vectors=model.wv.vectors, contexts=model.syn1neg)
