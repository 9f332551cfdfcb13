"""A checkpoint's tokenizers, made to write back every text of a corpus."""

import dataclasses
import itertools
import json
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from tfseqgen.data.json_texts import are_json, phrases_between_values
from tfseqgen.data.texts import in_parts
from tfseqgen.errors import InputError
from tfseqgen.pretrained import tokenizer_edits as edits
from tfseqgen.pretrained.codecs import Codec, Files, TokenizersCodec
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, make_codec
from tfseqgen.pretrained.tokenizer_settings import (
    AS_DESCRIBED,
    changed_settings,
    read_settings,
    special_tokens,
)

_EDITED = {"edited_by": "tfseqgen"}
_LISTS_OF_SPECIAL_TOKENS = ("additional_special_tokens", "extra_special_tokens")


class Tokenizers(NamedTuple):
    """A generator's two tokenizers, which are one object unless it is a Marian model."""

    source: PretrainedTokenizer
    target: PretrainedTokenizer

    def with_files(self, files: Files) -> "Tokenizers":
        """Return the tokenizers of edited files, with as many rows as their tokens need."""
        if files == self.source.files:
            return self
        rows = max(self.source.id_map.rows, max(make_codec(files).ids.values()) + 1)
        id_map = dataclasses.replace(self.source.id_map, rows=rows)
        source = PretrainedTokenizer(files, id_map)
        if self.source is self.target:
            return Tokenizers(source, source)
        return Tokenizers(source, PretrainedTokenizer(files, id_map, "target"))


def is_edited(files: Files) -> bool:
    """Return whether a tokenizer differs from its checkpoint's."""
    return _EDITED.items() <= read_settings(files).items()


def grown_tokenizers(
    old: Tokenizers, sources: Sequence[str], targets: Sequence[str], markers: Collection[str]
) -> Tokenizers:
    """Return tokenizers through which these texts come back whole: `old`, if they do already.

    Args:
        markers: the special tokens that start, end or pad a text. Any other that a target holds
            becomes an ordinary token.
    """
    files = _with_written_tokens(old.target, targets, markers)
    spelled = [" ".join(marker) for marker in sorted(_held(markers, targets))]
    for tokenizer, texts in ((old.source, sources), (old.target, targets), (old.target, spelled)):
        files = _with_texts(files, tokenizer, texts)
    if are_json(targets):
        files = _with_phrases(files, old.target, targets)
    codec = make_codec(files, old.target.side) if files != old.target.files else old.target.codec
    _require_whole(codec, targets)
    if codec.cleans_up and any(map(codec.is_changed_by_clean_up, targets)):
        files = _with_settings(files, clean_up_tokenization_spaces=False)
    return old.with_files(files)


def with_separator(old: Tokenizers, separator: str) -> Tokenizers:
    """Return tokenizers that end each prompt with the separator, as Transformers then does too."""
    grown = grown_tokenizers(old, [], [separator], ())
    assert isinstance(grown.source.codec, TokenizersCodec)
    description = edits.with_closing(grown.source.codec, separator)
    return grown.with_files(with_description(grown.source.files, grown.source, description))


def ends_with(tokenizer: PretrainedTokenizer, separator: str) -> bool:
    """Return whether the tokenizer adds this separator to each input."""
    after = tokenizer.codec.after
    return bool(after) and tokenizer.codec.decode([after])[0].strip(" ") == separator


def unwritable_part(codec: Codec, text: str) -> str:
    """Return the first character or special token of a text that would be lost, spaces apart."""
    (ids,) = codec.encode([text])
    wanted, written = text.replace(" ", ""), codec.decode([ids])[0].replace(" ", "")
    rest = _from_first_difference(wanted, written)
    return next((token for token in codec.special_tokens if rest.startswith(token)), rest[:1])


def _from_first_difference(wanted: str, written: str) -> str:
    same = itertools.takewhile(bool, map(operator.eq, wanted, written))
    return wanted[sum(same) :]


def _held(tokens: Collection[str], texts: Sequence[str]) -> set[str]:
    return {token for text in map("\n".join, in_parts(texts)) for token in tokens if token in text}


def _with_written_tokens(
    tokenizer: PretrainedTokenizer, targets: Sequence[str], markers: Collection[str]
) -> Files:
    codec = tokenizer.codec
    files: Files = tokenizer.files
    if not isinstance(codec, TokenizersCodec):
        return files
    if not (written := _held(codec.special_tokens - set(markers), targets)):
        return files
    files = with_description(files, tokenizer, edits.with_ordinary_tokens(codec, written))
    settings = read_settings(files)  # Transformers would make special whatever these name.
    changes: dict[str, Any] = {x: None for x, y in special_tokens(settings).items() if y in written}
    return _with_settings(files, **changes, **dict.fromkeys(_LISTS_OF_SPECIAL_TOKENS))


def _with_texts(files: Files, tokenizer: PretrainedTokenizer, texts: Sequence[str]) -> Files:
    codec = tokenizer.codec if files == tokenizer.files else make_codec(files, tokenizer.side)
    if not (lost := _lost(codec, texts)):
        return files
    if not isinstance(codec, TokenizersCodec):
        return _with_settings(edits.marian_with_characters(files, tokenizer.side, lost))
    for edit in (edits.with_characters, edits.with_exact_spaces):
        assert isinstance(codec, TokenizersCodec)
        if lost and (description := edit(codec, lost)) != codec.describe():
            files = with_description(files, tokenizer, description)
            codec = make_codec(files)
            lost = _lost(codec, lost)
    return files


def _with_phrases(files: Files, tokenizer: PretrainedTokenizer, targets: Sequence[str]) -> Files:
    """Give JSON's keys tokens of their own, if every target then still comes back whole.

    That is for the unigram models, such as T5's, which spend most of a target's tokens on them.
    """
    codec = make_codec(files, tokenizer.side)
    if not isinstance(codec, TokenizersCodec) or codec.model_kind != "Unigram":
        return files
    phrases = phrases_between_values(targets)
    if not codec.opens_with_space or codec.ids.keys() >= set(phrases):
        return files
    edited = with_description(files, tokenizer, edits.with_phrases(codec, phrases))
    return files if _lost(make_codec(edited), targets) else edited


def _require_whole(codec: Codec, targets: Sequence[str]) -> None:
    for target in _lost(codec, targets):
        (written,) = codec.written_back([target])
        if written.strip() != target.strip():  # Some tokenizers open every text with a space.
            rest = _from_first_difference(target.strip(), written.strip())
            raise InputError(
                f"this model's tokenizer cannot be made to write {rest!r:.30}, "
                f"of the target {target!r:.60}"
            )


def with_description(files: Files, old: PretrainedTokenizer, description: Any) -> Files:
    """Replace `tokenizer.json`, and have Transformers run it as it is, not its family's class."""
    end, padding = (old.vocabulary[RESERVED + x] for x in (old.id_map.end, old.id_map.padding))
    roles = {"eos_token": end, "pad_token": padding, **special_tokens(read_settings(files))}
    edited = {**files, "tokenizer.json": json.dumps(description).encode()}
    return _with_settings(edited, **roles, **AS_DESCRIBED)


def _with_settings(files: Files, **changes: Any) -> Files:
    return changed_settings(files, **changes, **_EDITED)


def _lost(codec: Codec, texts: Iterable[str]) -> list[str]:
    return [text for part in in_parts(texts) for text in codec.lost(part)]
