"""Which unknown words have a capital only because any word in their place would.

That is so at the start of a sentence, in a heading, and for every noun of some languages. There
the spelling decides: an ordinary word is made of runs of letters that the known words have too.
"""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import regex
import tensorflow as tf

from tfseqgen.data.sentences import ABBREVIATIONS
from tfseqgen.tokenizers import spans
from tfseqgen.tokenizers.parts import Parts

# Each pattern means the same to TensorFlow's RE2 and to the `regex` package.
PATTERNS = {
    "word": spans.WORD,
    "capitalized": r"\p{Lu}[\p{Ll}\pM]+",
    "in_capitals": r"\p{Lu}[\p{Lu}\pM]+",
    "with_lower_case": r".*\p{Ll}.*",
    "abbreviation": rf"\pL|{ABBREVIATIONS}",
    # A final mark, a quotation, or the stand-in for a line break.
    "sentence_gap": '.*(?:[.!?…][^ ]* |[,:] ["“„«]|\U0010000a).*',
}
RUN_LENGTH = 5
# The shares of new ordinary words that pass for names. A name that is spelled out is often lost,
# so doubt counts for it, unless nouns have capitals and far outnumber names.
_MISSED_SHARE = 1 / 3
_MISSED_SHARE_OF_NOUNS = 0.1
_MOST_PAIRS = 20_000
_MOST_JUDGED = 3000
_NOUN_SHARE = 0.25  # Of a language's different words. English has a few percent with a capital.
_CAPITALIZED = regex.compile(PATTERNS["capitalized"])


def measure_capitals(pairs: Sequence[tuple[str, str]], translates: bool) -> bool | None:
    """Return whether the sources give their nouns capitals, or None if it cannot matter.

    It cannot where the targets copy most words, since a slot is then right for any word.
    """
    counts, copied, inner = collections.Counter[str](), collections.Counter[str](), set[str]()
    for pair in pairs[:: len(pairs) // _MOST_PAIRS + 1]:
        words, in_target = (regex.findall(spans.WORD, text) for text in pair)
        counts.update(set(words))
        copied.update(set(words) & set(in_target))
        inner.update(regex.findall(rf"(?<=[\pL,] )(?:{spans.WORD})", pair[0]))
    rewritten = {word for word, count in counts.items() if copied[word] < count / 2}
    if sum(map(str.islower, rewritten)) < sum(map(str.islower, counts)) / 2:
        return None
    inner &= rewritten
    nouns = sum(bool(_CAPITALIZED.fullmatch(word)) for word in inner)
    return translates and nouns > _NOUN_SHARE * len(inner)


class Capitals:
    """Finds the ordinary words among those that a tokenizer does not know.

    Args:
        words: those that it knows.
        names: the words that training showed to be names.
        on_nouns: whether the language gives every noun a capital.

    Attributes:
        least_share: how many of an ordinary word's runs of letters are known, at the least.
    """

    def __init__(self, words: Sequence[str], *, names: Iterable[str], on_nouns: bool) -> None:
        self.names, self.on_nouns = list(names), bool(on_nouns)
        words = [word.lower() for word in words]
        counts = collections.Counter(run for word in words for run in set(_runs(word)))
        # Each known word stands in for a new one, against all the others.
        judged = filter(None, map(_runs, words[:: len(words) // _MOST_JUDGED + 1]))
        shares = [sum(counts[run] > 1 for run in runs) / len(runs) for runs in judged]
        usual = np.quantile(shares or [0.0], _MISSED_SHARE_OF_NOUNS if on_nouns else _MISSED_SHARE)
        # Half way between whole percents, so that no rounding decides. However small the corpus,
        # it takes some evidence to spell out a word that is no likely noun.
        self.least_share = max(round(100 * usual) - 0.5, 0 if self.on_nouns else 0.5) / 100
        self._runs, self._names = _table(counts), _table(x.lower() for x in self.names)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        return [self._runs, self._names]

    def get_config(self) -> dict[str, Any]:
        return {"names": self.names, "on_nouns": self.on_nouns}

    def are_ordinary(self, parts: Parts, usual: tf.Tensor) -> tf.Tensor:
        """Mark the unknown words that are no names. `usual` has each known word's usual case."""

        def matches(name: str) -> tf.Tensor:
            return tf.strings.regex_full_match(parts.values, PATTERNS[name])

        is_word = parts.is_span & matches("word")
        is_unknown = is_word & tf.equal(usual, "")
        has_capital = is_unknown & matches("capitalized")
        is_break = ~parts.is_span & matches("sentence_gap")
        is_break &= ~parts.neighbour(matches("abbreviation"), -1)
        is_first = parts.first_after(is_break, among=is_word)

        is_plain = is_word & ~is_first & tf.strings.regex_full_match(usual, spans.LOWER_CASE)
        raised = parts.count_in_row(is_plain & tf.not_equal(parts.values, usual))
        in_heading = (raised > 0) & (2 * raised >= parts.count_in_row(is_plain))
        in_capitals = tf.equal(parts.count_in_row(is_word & matches("with_lower_case")), 0)
        is_before_name = parts.neighbour(tf.equal(parts.values, " "), 1)
        is_before_name &= parts.neighbour(has_capital, 2)

        is_doubted = has_capital & ((is_first & ~is_before_name) | in_heading | self.on_nouns)
        is_doubted |= is_unknown & in_capitals & matches("in_capitals")
        places = tf.where(is_doubted)
        words = tf.strings.lower(tf.gather_nd(parts.values, places), encoding="utf-8")
        is_ordinary = self._known_share(words) >= self.least_share
        is_ordinary &= tf.equal(self._names.lookup(words), 0)
        return tf.tensor_scatter_nd_update(is_doubted, places, is_ordinary)

    def _known_share(self, words: tf.Tensor) -> tf.Tensor:
        letters = tf.strings.unicode_split(" " + words + " ", "UTF-8")
        runs = tf.strings.ngrams(letters, RUN_LENGTH, separator="")
        known = tf.reduce_sum(runs.with_values(self._runs.lookup(runs.values)), axis=1)
        return known / tf.maximum(runs.row_lengths(), 1)


def _runs(word: str) -> list[str]:
    padded = f" {word} "
    return [padded[start : start + RUN_LENGTH] for start in range(len(padded) - RUN_LENGTH + 1)]


def _table(keys: Iterable[str]) -> tf.lookup.StaticHashTable:
    """Return a table that gives 1 for these keys, and else 0."""
    with tf.init_scope(), tf.device("CPU:0"):
        held = tf.constant([*keys, ""])  # A table may not be empty.
        entries = tf.lookup.KeyValueTensorInitializer(held, tf.ones_like(held, tf.int64))
        return tf.lookup.StaticHashTable(entries, default_value=0)
