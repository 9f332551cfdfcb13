"""Words, and one token for all that stands between two values of a JSON text."""

import itertools
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.data.json_texts import phrases_between_values
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import Texts
from tfseqgen.tokenizers.scripts import UNSPACED
from tfseqgen.tokenizers.token_texts import TokenTexts
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import JOINER, WordTokenizer

# Normalised text holds no control characters.
_CUT, _SPACE = "\x04", "\x1e"
_FEWEST_USES = 3
_ASCII = string.ascii_letters + string.digits + string.punctuation


@keras.saving.register_keras_serializable(package="tfseqgen")
class JsonTokenizer(WordTokenizer):
    """Splits each value as it would a text of its own, so that a model can copy it from its source.

    >>> target = '{"city": "St. Ives"}'
    >>> tokenizer = JsonTokenizer.from_pairs(["To St. Ives"], [target])
    >>> len(tokenizer.encode([target])[0]), tokenizer.decode(tokenizer.encode([target]))
    (5, ['{"city": "St. Ives"}'])

    Args:
        tokens, lowercase, spells: as for `WordTokenizer`.
        phrases: the runs of keys and punctuation that are one token each.
    """

    def __init__(
        self,
        tokens: Texts,
        *,
        phrases: Sequence[str],
        lowercase: bool = False,
        spells: bool = False,
    ) -> None:
        super().__init__(tokens, lowercase=lowercase, spells=spells)
        self.phrases = list(phrases)
        longest_first = sorted((x.lower() if lowercase else x for x in phrases), key=len)[::-1]
        self._pattern = "|".join(
            "".join(f"\\x{{{ord(character):x}}}" for character in phrase)
            for phrase in longest_first
        )

    @classmethod
    def from_pairs(
        cls,
        sources: Sequence[str],
        targets: Sequence[str],
        *,
        max_size: int | None = None,
        lowercase: bool = False,
        keep_spacing: bool = True,
    ) -> Self:
        """Learn the phrases of targets in one form, and the commonest words of both sides."""
        options: dict[str, Any] = {"phrases": phrases_between_values(targets)}
        options |= {"lowercase": lowercase, "keep_spacing": keep_spacing}
        return cls._learn(Lines(itertools.chain(sources, targets)), max_size, 1, **options)

    def tokens_to_copy(self, in_sources: Counter[str], in_targets: Counter[str]) -> set[str]:
        """Return the words to leave out of the vocabulary, by their counts on each side.

        New inputs are full of new names, so training must show the model many unknown words.
        """
        rare = {x for x, count in in_sources.items() if count < _FEWEST_USES}
        return {x for x in rare if in_targets[x] <= in_sources[x]}

    def spelling_rest_of(self, texts: Sequence[str]) -> Self:
        """It spells any ASCII too, so that it can follow a schema with keys that it never saw."""
        spelling = self.from_config({**self.get_config(), "spells": True}).with_characters_of(texts)
        characters = [JOINER, *_ASCII, *(JOINER + character for character in _ASCII)]
        return spelling._with_tokens(spelling._lacking(characters))

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if not self.phrases:
            return super().split(texts)
        parts = tf.strings.split(
            tf.strings.regex_replace(texts, self._pattern, rf"{_CUT}\0{_CUT}"), _CUT
        )
        places = tf.ragged.range(parts.row_lengths()).values
        is_phrase = tf.equal(places % 2, 1)
        # In the middle of a source, a sign of a script without spaces has a joiner too.
        values = self.with_joiners(parts.values)
        joined = tf.strings.regex_replace(values, f"^{UNSPACED}", rf"{JOINER}\0")
        phrases = JOINER + tf.strings.regex_replace(parts.values, " ", _SPACE) + JOINER
        # A space beside a phrase has no token of its own to stand between.
        edged = tf.strings.regex_replace(
            tf.where(places > 0, joined, values), "^ | $", f" {JOINER}{_SPACE}{JOINER} "
        )
        tokens = tf.strings.split(tf.where(is_phrase, phrases, edged))
        return parts.with_values(tokens).merge_dims(1, 2)

    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        return tf.strings.regex_replace(super().join(tokens), _SPACE, " ")

    def texts_of(self, tokens: tf.Tensor) -> TokenTexts:
        spelled = super().texts_of(tokens)
        return spelled._replace(texts=tf.strings.regex_replace(spelled.texts, _SPACE, " "))

    def spellings(self) -> list[bytes]:
        return [text.replace(_SPACE.encode(), b" ") for text in super().spellings()]

    count_tokens = Tokenizer.count_tokens  # A phrase spans spaces.

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "phrases": self.phrases}
        del config["split_punctuation"]
        return config
