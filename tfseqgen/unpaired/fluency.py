"""How well a text reads, by n-grams of its words and of their classes."""

import numpy as np

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.unpaired.ngram_model import NgramModel
from tfseqgen.unpaired.word_classes import CLASS_COUNT


class Fluency:
    """Scores the tokens of a text by n-gram models of a corpus's words and of their classes.

    Each token gets two scores in nats: what its context adds to its own log-probability, and the
    same for its class. The classes know the grammar where the words are too rare to.

    Args:
        ids: a corpus end to end, each text followed by the end token.
        classes: of each id, and last of those past the vocabulary.
    """

    def __init__(self, ids: np.ndarray, classes: np.ndarray, order: int) -> None:
        self._classes = classes
        size, class_ids = len(classes) - 1, classes.take(ids, mode="clip")
        self._models = NgramModel(ids, size, order), NgramModel(class_ids, CLASS_COUNT, order)
        self._alone = np.column_stack(
            [
                _log_shares(np.minimum(ids, size), size + 1),
                _log_shares(class_ids, CLASS_COUNT)[classes],
            ]
        )

    def alone(self, ids: np.ndarray) -> np.ndarray:
        """Return the log-probabilities [..., 2] of each word and of its class, with no context."""
        return self._alone.take(ids, axis=0, mode="clip")

    def start(self, *shape: int) -> np.ndarray:
        """Return the states [..., 2, order - 1] of texts with no words yet."""
        return np.stack([model.start(*shape) for model in self._models], axis=-2)

    def step(self, states: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scores [..., 2] of each word after its state, and the state after it."""
        word_model, class_model = self._models
        steps = (
            word_model.step(states[..., 0, :], words),
            class_model.step(states[..., 1, :], self._classes.take(words, mode="clip")),
        )
        log_probs, after = zip(*steps, strict=True)
        return np.stack(log_probs, axis=-1) - self.alone(words), np.stack(after, axis=-2)

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        """Return the scores [texts, length, 2] of padded ids, and 0 on padding."""
        states, scores = self.start(len(ids)), np.zeros((*ids.shape, 2), np.float32)
        for place in range(ids.shape[1]):
            scores[:, place], states = self.step(states, ids[:, place])
        return np.where(ids[..., None] == PADDING_ID, 0, scores)


def _log_shares(ids: np.ndarray, size: int) -> np.ndarray:
    counts = np.bincount(ids, minlength=size) + 0.5
    return np.log(counts / counts.sum()).astype(np.float32)
