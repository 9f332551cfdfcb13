"""What a unigram `tokenizer.json` does before its model, in TensorFlow's ops.

It sets the added tokens apart, normalises the rest, and splits that into words.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf
import tokenizers

from tfseqgen.ops.ragged_rows import rows_of_values
from tfseqgen.pretrained.added_tokens import AddedTokens, any_of, are_plain, ids_of
from tfseqgen.pretrained.character_map import CharacterMap, read_rules
from tfseqgen.pretrained.patterns import CUT, literal, literal_rewrite, set_apart, white_space

Step = Mapping[str, Any]

_SPACES = " {2,}"
# The library's patterns that are known here, each as RE2's and the end of its rewrite.
# RE2 cannot look ahead, so it takes in the next character and writes it back.
_PATTERNS = {_SPACES: (_SPACES, ""), r"\A ": (r"\A ", ""), r"\n(?!\n|\z)": (r"\n([^\n])", r"\1")}


class Spans(NamedTuple):
    """The parts of several texts, in order, each field [spans].

    Attributes:
        texts: empty for an added token.
        added_ids: -1 for all but an added token.
        rows: the text that each is from.
        is_first: whether the library takes it to start at its text's first character.
    """

    texts: tf.Tensor
    added_ids: tf.Tensor
    rows: tf.Tensor
    is_first: tf.Tensor

    def split(self, cut_texts: tf.Tensor) -> "Spans":
        """Return the parts between the cuts in these texts, less any empty ones."""
        parts = tf.strings.split(cut_texts, CUT)
        owners = rows_of_values(parts)
        kept = tf.where(tf.not_equal(parts.values, "") | (tf.gather(self.added_ids, owners) >= 0))
        kept, owners = kept[:, 0], tf.gather(owners, kept[:, 0])
        _, added_ids, rows, is_first = (tf.gather(field, owners) for field in self)
        is_first &= tf.equal(kept, tf.gather(parts.row_starts(), owners))
        return Spans(tf.gather(parts.values, kept), added_ids, rows, is_first)


class UnigramWords:
    """Splits texts into the words of a tokenizer of which `can_follow` is true."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self._added_tokens = description["added_tokens"]
        self._normalizers = steps_of(description["normalizer"])
        self._splitters = steps_of(description["pre_tokenizer"])
        self._maps = {x: CharacterMap(x) for x in _charsmaps(self._normalizers)}
        self.tables = [character_map.table for character_map in self._maps.values()]

    @staticmethod
    def can_follow(description: Mapping[str, Any]) -> bool:
        return (
            all(map(_is_known_normalizer, steps_of(description["normalizer"])))
            and _are_known_splitters(steps_of(description["pre_tokenizer"]))
            and are_plain(description["added_tokens"])
            and _has_plain_normalized_tokens(description)
        )

    def split(self, texts: tf.Tensor) -> Spans:
        rows = tf.range(tf.size(texts, tf.int64))
        spans = Spans(texts, tf.fill(tf.shape(texts), -1), rows, tf.ones_like(texts, tf.bool))
        spans = _with_added_tokens(spans, [x for x in self._added_tokens if not x["normalized"]])
        for step in self._normalizers:
            spans = self._normalize(spans, step)
        spans = _with_added_tokens(spans, [x for x in self._added_tokens if x["normalized"]])
        for step in self._splitters:
            spans = spans.split(_with_words_cut(spans, step))
        return spans

    def _normalize(self, spans: Spans, step: Step) -> Spans:
        texts = spans.texts
        if step["type"] == "Precompiled":
            return spans._replace(texts=self._maps[step["precompiled_charsmap"]](texts))
        if step["type"] == "Strip":
            return spans._replace(texts=tf.strings.regex_replace(texts, rf"{white_space()}+\z", ""))
        if step["pattern"].get("Regex") == _SPACES:
            # The library places a replacement at the last character that it replaces.
            is_moved = tf.equal(tf.strings.substr(texts, 0, 2), "  ")
            spans = spans._replace(is_first=spans.is_first & ~is_moved)
        return spans._replace(texts=tf.strings.regex_replace(texts, *replacement_of(step)))


def steps_of(stage: Step | None) -> list[Step]:
    """Return the steps of a normaliser, a pre-tokenizer or a decoder, out of their sequences."""
    if stage is None:
        return []
    if stage["type"] != "Sequence":
        return [stage]
    (steps,) = (value for name, value in stage.items() if name != "type")
    return [inner for step in steps for inner in steps_of(step)]


def replacement_of(step: Step) -> tuple[str, str]:
    """Return a `Replace` step as the pattern and the rewrite of `regex_replace`."""
    if "String" in step["pattern"]:
        return literal(step["pattern"]["String"]), literal_rewrite(step["content"])
    pattern, ending = _PATTERNS[step["pattern"]["Regex"]]
    return pattern, literal_rewrite(step["content"]) + ending


def _with_added_tokens(spans: Spans, tokens: AddedTokens) -> Spans:
    if not tokens:
        return spans
    spans = spans.split(set_apart(spans.texts, any_of(tokens)))
    ids = tf.maximum(spans.added_ids, ids_of(spans.texts, tokens))
    return spans._replace(texts=tf.where(ids < 0, spans.texts, ""), added_ids=ids)


def _with_words_cut(spans: Spans, step: Step) -> tf.Tensor:
    if step["type"] == "WhitespaceSplit":
        return tf.strings.regex_replace(spans.texts, white_space(), CUT)
    if step["type"] == "Split":
        return tf.strings.regex_replace(spans.texts, literal(step["pattern"]["String"]), CUT)
    mark, written_mark = literal(step["replacement"]), literal_rewrite(step["replacement"])
    texts = tf.strings.regex_replace(spans.texts, " ", written_mark)
    marked = tf.strings.regex_replace(texts, rf"\A[^{mark}]", written_mark + r"\0")
    is_marked = {"always": True, "first": spans.is_first, "never": False}[step["prepend_scheme"]]
    texts = tf.where(is_marked, marked, texts)
    return tf.strings.regex_replace(texts, mark, CUT + rb"\0") if step["split"] else texts


def _charsmaps(normalizers: list[Step]) -> list[str]:
    return [x["precompiled_charsmap"] for x in normalizers if x["type"] == "Precompiled"]


def _marks_first_only(splitters: list[Step]) -> bool:
    return any(step.get("prepend_scheme") == "first" for step in splitters)


def _is_known_normalizer(step: Step) -> bool:
    """Return whether the ops can follow a step, and what it does to the start of a text."""
    if step["type"] == "Replace":
        if "Regex" in step["pattern"]:
            return step["pattern"]["Regex"] in _PATTERNS and bool(step["content"])
        return len(step["pattern"]["String"]) == len(step["content"]) == 1
    if step["type"] == "Strip":
        return step["strip_right"] and not step["strip_left"]
    return step["type"] == "Precompiled" and bool(step["precompiled_charsmap"])


def _are_known_splitters(steps: list[Step]) -> bool:
    def is_known(step: Step) -> bool:
        if step["type"] == "Split":
            is_removed = step["behavior"] == "Removed" and not step["invert"]
            return is_removed and bool(step["pattern"].get("String"))
        return step["type"] in ("WhitespaceSplit", "Metaspace")

    # After a split, several words can come of the first character, and each would count as first.
    return all(map(is_known, steps)) and not _marks_first_only(steps[1:])


def _has_plain_normalized_tokens(description: Mapping[str, Any]) -> bool:
    """Return whether the tokens that are sought after normalising can be found by their text."""
    tokens = [x["content"] for x in description["added_tokens"] if x["normalized"]]
    if not (tokens and description["normalizer"]):
        return True
    normalizer = tokenizers.normalizers.Sequence([])
    normalizer.__setstate__(json.dumps(description["normalizer"]).encode())
    if any(normalizer.normalize_str(token) != token for token in tokens):
        return False
    if not _marks_first_only(steps_of(description["pre_tokenizer"])):
        return True
    # A token within a character's replacement would leave the rest of that counting as first.
    charsmaps = _charsmaps(steps_of(description["normalizer"]))
    beginnings = "\0".join(x.decode()[:-1] for y in charsmaps for x in read_rules(y).values())
    return not any(token in beginnings for token in tokens)
