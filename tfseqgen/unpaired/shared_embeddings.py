"""A translator's first embeddings, in which a word and its translation are nearly the same.

The model then translates a rare word before it has seen it (Lample et al., 2018).
"""

import numpy as np

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.vectors import unit_length
from tfseqgen.tokenizers.subword_tokenizer import SubwordTokenizer
from tfseqgen.unpaired.dictionary import Dictionary
from tfseqgen.unpaired.word_corpora import WordCorpora

# The lengths of an embedding's parts, beside its contexts' 1.
_PAIR_NOISE = 0.6  # Tells words of like contexts apart, and is shared with the translation.
_OWN_NOISE = 0.25
_LANGUAGE_OFFSET = 0.35
_LENGTH = 1.2  # Shorter ones would be lost in the first updates.
_BIAS_WEIGHT = 0.7
_MOST_ROWS = 3000  # That the principal components come from.


def share_embeddings(model: Generator, words: WordCorpora, dictionary: Dictionary) -> None:
    """Set the embeddings of the tokens that are whole words, and bias each token by its count."""
    tokenizer, table = model.target_tokenizer, model.backbone.token_table()
    opening = " " if isinstance(tokenizer, SubwordTokenizer) else ""
    index = {opening + word: row for row, word in enumerate(words.tokenizer.vocabulary)}
    rows = np.array([index.get(token, UNKNOWN_ID) for token in tokenizer.vocabulary])
    embeddings = _embeddings(words, dictionary, table.shape[1])[rows]
    table.assign(
        _LENGTH * unit_length(np.where(rows[:, None] > UNKNOWN_ID, embeddings, table.numpy()))
    )
    columns = (model.encode_corpus(column.texts) for column in words.columns.values())
    counts = np.sum([column.counts(len(rows))[:-1] for column in columns], axis=0) + 1
    model.output_bias.assign(_BIAS_WEIGHT * np.log(counts / counts.mean()))


def _embeddings(words: WordCorpora, dictionary: Dictionary, width: int) -> np.ndarray:
    rng = np.random.default_rng(0)

    def noise(count: int) -> np.ndarray:
        return unit_length(rng.standard_normal((count, width), np.float32))

    # Randomized principal components, of the commonest words' contexts.
    counts = (words.counts["a"] + words.counts["b"])[dictionary.words]
    common = dictionary.vectors[np.argsort(-counts, kind="stable")[:_MOST_ROWS]]
    basis = np.linalg.qr(common.T @ (common @ (common.T @ noise(len(common)))))[0]
    own = np.zeros((words.size, width), np.float32)
    np.add.at(own[:, : basis.shape[1]], dictionary.words, unit_length(dictionary.vectors @ basis))
    own = unit_length(unit_length(own) + _PAIR_NOISE * noise(words.size))

    first, second = (side[:-1, None] / side.sum() for side in words.counts.values())
    in_first = first / np.maximum(first + second, 1e-12)
    into_first, into_second = (
        np.einsum("wc,wcd->wd", into.probabilities, own[into.choices])
        for into in dictionary.into.values()
    )
    shared = unit_length(own + in_first * into_second + (1 - in_first) * into_first)
    return (
        shared + _LANGUAGE_OFFSET * (2 * in_first - 1) * noise(1) + _OWN_NOISE * noise(words.size)
    )
