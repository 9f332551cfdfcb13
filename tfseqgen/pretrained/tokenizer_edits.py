"""Edits to a checkpoint's tokenizer files, after which they write back what they used to lose.

The edited files need no code of ours, so every export runs them as they are. A text that came back
whole keeps its ids, and a new token takes the next free id.
"""

import itertools
import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import regex
import sentencepiece
import tokenizers

from tfseqgen.pretrained.byte_pairs import byte_characters
from tfseqgen.pretrained.codecs import SPACE_MARK, Files, MarianCodec, TokenizersCodec

Description = dict[str, Any]  # The contents of a `tokenizer.json`.

_STAND_INS = range(0x100000, 0x10FFFD)  # For private use, so no normaliser touches them.
_GAP = "\U0010fffd"
_UNKNOWN_PENALTY = 10.0  # What the libraries take off the lowest score, for an unknown character.
# A line's first word is then the token that the model knows, and not the middle of a word.
_SPACE_AFTER_BREAK = {"type": "Replace", "pattern": {"Regex": r"\n(?!\n|\z)"}, "content": "\n "}


def with_characters(codec: TokenizersCodec, lost: Sequence[str]) -> Description:
    """Return the tokenizer with every character of the `lost` texts, kept from its normaliser."""
    description = codec.describe()
    characters = set().union(*lost) - {" "}
    folded = {x for cluster in _clusters(lost) for x in _folded_characters(codec, cluster)}
    _protect(description, sorted(folded - {" ", SPACE_MARK}))
    if SPACE_MARK in characters and codec.lost([f"a{SPACE_MARK}a"]):
        (mark,) = _free_stand_ins(description, 1)
        _add_steps(description, "normalizer", before=[_replace(SPACE_MARK, mark)])
        _add_steps(description, "decoder", after=[{"type": "Fuse"}, _replace(mark, SPACE_MARK)])
        characters = characters - {SPACE_MARK} | {mark}
    if '"ByteLevel"' in json.dumps(description["pre_tokenizer"]):
        alphabet = byte_characters()
        characters = {alphabet[byte] for byte in "".join(characters).encode()}
    elif description["model"].get("byte_fallback"):
        characters = set()
    _add_tokens(description, codec, sorted(characters - codec.ids.keys()))
    return description


def with_exact_spaces(codec: TokenizersCodec, lost: Sequence[str]) -> Description:
    """Return a SentencePiece-like tokenizer that neither drops white space nor adds any."""
    description = codec.describe()
    for token in description["added_tokens"]:
        if any(token["content"] in text for text in lost):
            token.update(lstrip=False, rstrip=False)
    splitter = json.dumps(description["pre_tokenizer"], ensure_ascii=False)
    if '"Metaspace"' not in splitter:
        return description
    if _GAP not in splitter:
        _protect(description, [" "])
        # The mark of a first word is added only where there is no space: the gap hides one.
        opening = {"type": "Replace", "pattern": {"Regex": r"\A "}, "content": f"{_GAP} "}
        _add_steps(description, "normalizer", after=[opening])
        steps = tokenizers.pre_tokenizers
        marks = steps.Metaspace(prepend_scheme="first", split='"split": false' not in splitter)
        exact = steps.Sequence([marks, steps.Split(_GAP, "removed")])
        description["pre_tokenizer"] = json.loads(exact.__getstate__())
    if any("\n" in text for text in lost) and "\n " not in codec.normalize("a\na"):
        _add_steps(description, "normalizer", after=[_SPACE_AFTER_BREAK])
        _add_steps(description, "decoder", after=[{"type": "Fuse"}, _replace("\n ", "\n")])
    return description


def with_phrases(codec: TokenizersCodec, phrases: Sequence[str]) -> Description:
    """Return a unigram tokenizer with a token for each of these runs of JSON's keys and signs.

    The value after one is read as the start of a word, and so has the tokens that it has in its
    source. Decoding drops that space again.
    """
    description = with_exact_spaces(codec, [])
    for step in description["pre_tokenizer"]["pretokenizers"]:
        if step["type"] == "Metaspace":
            step["prepend_scheme"] = "always"
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    new = enumerate((x for x in phrases if x not in codec.ids), max(codec.ids.values()) + 1)
    description["added_tokens"] += [{"id": row, "content": x, **flags} for row, x in new]

    decoder = json.dumps(description["decoder"])
    endings = {regex.sub(r'.*(?=":)', "", phrase) for phrase in phrases}
    steps = [
        step
        for ending in sorted(endings)
        if not any(ending != other and ending.endswith(other) for other in endings)
        and json.dumps(step := _replace(f"{ending} ", ending)) not in decoder
    ]
    _add_steps(description, "decoder", after=[{"type": "Fuse"}, *steps] if steps else [])
    return description


def with_ordinary_tokens(codec: TokenizersCodec, tokens: Collection[str]) -> Description:
    """Return the tokenizer with these special tokens as ordinary ones, which decoding writes."""
    description = codec.describe()
    for token in description["added_tokens"]:
        if token["content"] in tokens:
            token["special"] = False
    return description


def with_closing(codec: TokenizersCodec, text: str) -> Description:
    """Return the tokenizer that adds this text's tokens to each input, as it would an end token."""
    (ids,) = codec.encode([text])
    if len(ids) > 1 and ids[0] == codec.ids.get(SPACE_MARK):  # The text goes on from an input.
        ids = ids[1:]
    return with_special_ids(codec, codec.before, codec.after + ids)


def with_special_ids(codec: TokenizersCodec, before: list[int], after: list[int]) -> Description:
    """Return the tokenizer that puts these ids around each input."""
    description, tokens = codec.describe(), {number: x for x, number in codec.ids.items()}
    runs = {"opening": before, "closing": after}
    special = [{"id": x, "ids": ids, "tokens": [tokens[n] for n in ids]} for x, ids in runs.items()]
    template = tokenizers.processors.TemplateProcessing(
        single="opening $A closing", pair="opening $A closing $B", special_tokens=special
    )
    return {**description, "post_processor": json.loads(template.__getstate__())}


def marian_with_characters(files: Files, side: str, lost: Sequence[str]) -> dict[str, bytes]:
    """Return Marian's files, with one side's SentencePiece model able to write the `lost` texts."""
    from sentencepiece import sentencepiece_model_pb2  # Here, since only this needs it.

    name = f"{side}.spm"
    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.ParseFromString(files[name])
    normalize = sentencepiece.SentencePieceProcessor(model_proto=files[name]).normalize
    pieces = {piece.piece: piece for piece in model.pieces}
    score = min(piece.score for piece in model.pieces) - _UNKNOWN_PENALTY
    for cluster in sorted({x.strip(" ") for x in _clusters(lost)} - {""}):
        is_folded = cluster not in normalize(f"a{cluster}a")
        for token in [cluster] if is_folded else cluster:
            if token not in pieces:
                pieces[token] = model.pieces.add(piece=token, score=score)
            if is_folded:  # The normaliser passes over a piece of this type.
                pieces[token].type = pieces[token].USER_DEFINED
    if any("  " in f" {text} " for text in lost):
        model.normalizer_spec.remove_extra_whitespaces = False

    edited = {**files, name: model.SerializeToString()}
    codec = MarianCodec(edited, {}, side)
    new = sorted({piece for text in lost for piece in codec.pieces(text)} - codec.ids.keys())
    ids = codec.ids | dict(zip(new, itertools.count(max(codec.ids.values()) + 1)))
    return {**edited, "vocab.json": json.dumps(ids).encode()}


def _clusters(texts: Iterable[str]) -> set[str]:
    """Return the characters of the texts, each with the marks that combine with it."""
    return {cluster for text in texts for cluster in regex.findall(r"\X", text)}


def _folded_characters(codec: TokenizersCodec, cluster: str) -> set[str]:
    def is_folded(text: str) -> bool:
        return text not in codec.normalize(f"0{text}0")

    if not is_folded(cluster):
        return set()
    return set(filter(is_folded, cluster)) | set(cluster[1:])


def _protect(description: Description, characters: Sequence[str]) -> None:
    """Hide characters behind stand-ins while the normaliser runs."""
    if characters:
        pairs = list(zip(characters, _free_stand_ins(description, len(characters)), strict=True))
        hide, show = [_replace(x, y) for x, y in pairs], [_replace(y, x) for x, y in pairs]
        _add_steps(description, "normalizer", before=hide, after=show)


def _free_stand_ins(description: Description, count: int) -> list[str]:
    taken = set(json.dumps(description["normalizer"], ensure_ascii=False))
    return list(itertools.islice((x for x in map(chr, _STAND_INS) if x not in taken), count))


def _replace(old: str, new: str) -> Description:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def _add_steps(
    description: Description,
    stage: str,
    *,
    before: Sequence[Description] = (),
    after: Sequence[Description] = (),
) -> None:
    present = description[stage] or {f"{stage}s": []}
    steps = present.get(f"{stage}s", [present])
    description[stage] = {"type": "Sequence", f"{stage}s": [*before, *steps, *after]}


def _add_tokens(description: Description, codec: TokenizersCodec, new: Sequence[str]) -> None:
    """Add tokens to the model. Those that were added to it before go in too, to keep their ids."""
    if not new:
        return
    vocabulary, known = description["model"]["vocab"], {n: x for x, n in codec.ids.items()}
    ids = {x: number for number, x in sorted(known.items()) if number >= len(vocabulary)}
    ids |= dict(zip(new, itertools.count(max(known) + 1)))
    if isinstance(vocabulary, dict):
        vocabulary.update(ids)
    else:
        score = min(score for _, score in vocabulary) - _UNKNOWN_PENALTY
        vocabulary += [[token, score] for token in ids]
