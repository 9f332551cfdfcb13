"""Two corpora as words. Edits and rewards go by these, whatever tokens the model reads."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batches
from tfseqgen.data.ids import END_ID, UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import as_texts, drawn_rows, pick
from tfseqgen.generation.preprocessors.preprocessor import length_limit
from tfseqgen.ops.graphs import compiled
from tfseqgen.tokenizers import copying
from tfseqgen.tokenizers.column import Column, terminate
from tfseqgen.tokenizers.tokenizer import chunks
from tfseqgen.tokenizers.word_tokenizer import JOINER, WordTokenizer
from tfseqgen.unpaired.corpora import Corpora

_MOST_WORDS = 100_000
_MOST_COUNTED_TOKENS = 3_000_000  # Of a corpus, for the models that hold all its n-grams.
_PAIRS_AT_ONCE = 500
_TEXTS = tf.TensorSpec([None], tf.string)


class WordCorpora:
    """Two corpora as ids of one vocabulary of words.

    A word that the corpora have only once, or never, gets an id past the vocabulary, which
    stands for its place in the source. So names and numbers come through an edit.

    Attributes:
        size: of the vocabulary.
        columns: the ids of each domain's texts.
        counts: of each id in each domain, and last of the words outside the vocabulary.
    """

    def __init__(self, corpora: Corpora, *, lowercase: bool) -> None:
        texts = Lines(itertools.chain(*corpora.values()))
        self.tokenizer = WordTokenizer.from_texts(
            texts, max_size=_MOST_WORDS, min_count=2, lowercase=lowercase, keep_spacing=False
        )
        self.size = self.tokenizer.vocabulary_size
        self.max_length = length_limit(self.tokenizer, texts)
        self.columns = {name: self.encode(corpus) for name, corpus in corpora.items()}
        self.counts = {name: ids.counts(self.size) for name, ids in self.columns.items()}
        self._encode_pairs = compiled(self._padded_pairs, _TEXTS, _TEXTS)

    def encode(self, texts: Sequence[str]) -> Column:
        parts = map(functools.partial(copying.encode_source, self.tokenizer), chunks(texts))
        return Column.collect("text", texts, parts, self.max_length)

    def encode_pairs(self, sources: list[str], outputs: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the padded ids of the sources and of the outputs, with the end token."""
        first, second = self._encode_pairs(tf.constant(sources), tf.constant(outputs))
        return first.numpy(), second.numpy()

    def score_pairs(
        self,
        sources: list[str],
        outputs: list[str],
        score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Apply `score` to the pairs' padded ids, a few pairs at a time."""
        parts = (slice(x, x + _PAIRS_AT_ONCE) for x in range(0, len(sources), _PAIRS_AT_ONCE))
        return np.concatenate([score(*self.encode_pairs(sources[x], outputs[x])) for x in parts])

    def are_names(self) -> np.ndarray:
        """Mark the ids that no other word can stand for, and last those past the vocabulary.

        Such a word is unknown, or has a digit, or has a capital wherever it stands.
        """
        spellings, openings = self.tokenizer.vocabulary, np.zeros(self.size + 1)
        for column in self.columns.values():
            firsts = column.spool.view()[column.starts]
            openings += np.bincount(np.minimum(firsts, self.size), minlength=self.size + 1)
        known = set(spellings)
        has_capital = [len(word) > 1 and word.lower() not in known for word in spellings]
        has_digit = [any(map(str.isdigit, word)) for word in spellings]
        is_inside = (openings < self.counts["a"] + self.counts["b"])[:-1]
        is_name = np.append((has_capital & is_inside) | has_digit, True)
        is_name[UNKNOWN_ID] = True
        return is_name

    def are_bound(self) -> np.ndarray:
        """Mark the ids of punctuation inside a raw word, as in "3.5" and "O'Brien"."""
        tokens = [token.split(JOINER) for token in self.tokenizer.vocabulary]
        return np.array([len(x) == 3 and not x[1].isalpha() for x in tokens] + [False])

    def end_to_end(self, domain: str) -> np.ndarray:
        """Return the ids of a corpus, or of a sample of a large one, with each text's end token."""
        column = self.columns[domain]
        count = len(column.lengths) * _MOST_COUNTED_TOKENS // column.lengths.sum()
        if count < len(column.lengths):
            column = column.select(drawn_rows(len(column.lengths), count, np.random.default_rng(0)))
        parts = []
        for ids, lengths in column.blocks():
            ids[np.cumsum(lengths) - 1] = END_ID  # A text that was cut has none.
            parts.append(ids)
        return np.concatenate(parts)

    def rewrite(
        self, texts: Sequence[str], edit: Callable[[np.ndarray], np.ndarray], batch_tokens: int
    ) -> list[str]:
        """Apply `edit` to the texts' padded ids. Padding in a word's place deletes the word."""
        column, outputs = self.encode(texts), np.empty(len(texts), object)
        for rows in Batches({"text": column}, batch_tokens=batch_tokens).plan() if texts else []:
            ids, sources = tf.constant(edit(column.padded(rows)), tf.int32), pick(texts, rows)
            outputs[rows] = as_texts(
                self.tokenizer.decode_tensor(ids, sources=tf.constant(sources))
            )
        return outputs.tolist()

    def _padded_pairs(self, sources: tf.Tensor, outputs: tf.Tensor) -> list[tf.Tensor]:
        sides = (
            copying.encode_source(self.tokenizer, sources),
            copying.encode_target(self.tokenizer, outputs, sources),
        )
        return [
            terminate(ids[:, : self.max_length], self.max_length + 1).to_tensor() for ids in sides
        ]
