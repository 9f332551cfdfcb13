"""A checkpoint's tokenizer, made to lowercase as sentence-transformers' `do_lower_case` does."""

import json

from tfseqgen.pretrained.codecs import TokenizersCodec
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer


def lowercasing(tokenizer: PretrainedTokenizer) -> PretrainedTokenizer:
    """Return a tokenizer that lowercases all but its special tokens: this one, if it does so."""
    codec = tokenizer.codec
    assert isinstance(codec, TokenizersCodec)
    if "A" not in codec.normalize("A"):
        return tokenizer
    description = json.loads(tokenizer.files["tokenizer.json"])
    steps = [{"type": "Lowercase"}, description.get("normalizer")]
    description["normalizer"] = {"type": "Sequence", "normalizers": [x for x in steps if x]}
    files = {**tokenizer.files, "tokenizer.json": json.dumps(description).encode()}
    return PretrainedTokenizer(files, tokenizer.id_map, tokenizer.side)
