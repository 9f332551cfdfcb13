"""How the skip-gram ranks the substitutes of a word in its sentence."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.networks.gaussian_words import Use, cosines
from tfseqgen.words.word_order import OFFSETS, words_beside

_COSINE_WEIGHT = 7.0  # Against nats.


def substitute_scores(model: Any, use: Use, candidates: np.ndarray) -> np.ndarray:
    """Score the ids `candidates` by how near they lie to the posterior, and fit the neighbours."""
    locs, _ = model.parameters_alone(tf.constant(candidates))
    posterior = model.vectors_at(use.ids[[use.position]], model.parameters_of_use(use)[0].numpy())
    scores = _COSINE_WEIGHT * cosines(model.vectors_at(candidates, locs.numpy()), posterior)
    distances = np.abs(np.arange(len(use.ids)) - use.position)
    if (near := (distances > 0) & (distances <= model.window_radius)).any():
        fits = model.contexts.fits(locs, tf.constant(use.ids[near])).numpy()
        scores += fits @ (1 / distances[near])
    if model.order is not None:
        ids = tf.constant(use.ids[None])
        beside = words_beside(ids, tf.ones_like(ids))[0, use.position]
        scores += model.order.fits(locs, beside).numpy() @ (1 / np.abs(OFFSETS))
    return scores
