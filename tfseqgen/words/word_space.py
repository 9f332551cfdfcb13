"""The vectors by which a skip-gram compares words."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.words.spelling import SpelledPriors

_CONTEXT_WEIGHT = _SPELLING_WEIGHT = 0.7  # Against the location.
_COMMON_WORDS = 30_000


class WordSpace:
    """What a skip-gram's weights imply, worked out once for each state of them.

    A word's vector is its location, plus its vector as a context word and the location that its
    spelling predicts, less the common words' mean of that sum.

    Attributes:
        spelling: None for a model that reads none.
    """

    def __init__(self, model: Any) -> None:
        tokenizer, ids = model.tokenizer, model.known_ids()
        priors = model.parameters_alone(tf.constant(ids))
        contexts = model.contexts.rows(tf.constant(ids))[:, : model.latent_dim]
        locs, added = priors[0].numpy(), _CONTEXT_WEIGHT * contexts.numpy()
        self.spelling = SpelledPriors.fitted(tokenizer, ids, priors) if model.spelling else None
        if self.spelling is not None:
            words = tf.constant([tokenizer.vocabulary[x] for x in ids])
            added += _SPELLING_WEIGHT * self.spelling.locs(words).numpy()
        self._offsets = np.tile(-locs.mean(axis=0), (tokenizer.vocabulary_size, 1))
        self._offsets[ids] = added - (locs + added)[:_COMMON_WORDS].mean(axis=0)

    def vectors_at(self, ids: np.ndarray, locs: np.ndarray) -> np.ndarray:
        """Return the vectors of words at these locations: their priors', or their posteriors'."""
        return locs + self._offsets[ids]
