"""A judge of whether a reply belongs to its prompt, which shares nothing with the models."""

import collections

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

WORDS, RANK = 5000, 100


class MatchingJudge:
    """Texts as TF-IDF bags, in the directions along which prompts and replies vary together."""

    def __init__(self, prompts: list[str], replies: list[str]) -> None:
        counts = collections.Counter(
            word for text in prompts + replies for word in set(text.split())
        )
        self.columns = {word: n for n, (word, _) in enumerate(counts.most_common(WORDS))}
        self.weights = np.log(2 * len(prompts) / np.array([counts[x] for x in self.columns]))
        bags = [self._bags(prompts), self._bags(replies)]
        self.means = [bag.mean(axis=0) for bag in bags]
        covariance = (bags[0].T @ bags[1]).toarray() / len(prompts) - np.outer(*self.means)
        left, sizes, right = scipy.sparse.linalg.svds(covariance, RANK, random_state=0)
        self.projections = [left * sizes**0.25, right.T * sizes**0.25]

    def wins(self, prompts: list[str], replies: list[str]) -> np.ndarray:
        """For each reply, the share of the other prompts that it fits worse than its own."""
        vectors = []
        for side, texts in enumerate((prompts, replies)):
            projection = self.projections[side]
            vector = self._bags(texts) @ projection - self.means[side] @ projection
            vectors.append(vector / np.linalg.norm(vector, axis=1, keepdims=True))
        fits = vectors[1] @ vectors[0].T
        return (np.sign(fits.diagonal()[:, None] - fits).sum(axis=1) / (len(fits) - 1) + 1) / 2

    def _bags(self, texts: list[str]) -> scipy.sparse.csr_array:
        cells = [
            (row, self.columns[word])
            for row, text in enumerate(texts)
            for word in set(text.split()) & self.columns.keys()
        ]
        rows, columns = np.array(cells).T
        values = self.weights[columns]
        values = values / np.sqrt(np.bincount(rows, values**2))[rows]
        return scipy.sparse.csr_array((values, (rows, columns)), (len(texts), len(self.columns)))
