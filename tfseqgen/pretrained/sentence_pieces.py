"""A `tokenizer.json` for a checkpoint that has only a SentencePiece model."""

from collections.abc import Mapping, Sequence
from typing import Any

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from tfseqgen.errors import InputError
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.codecs import SPACE_MARK
from tfseqgen.pretrained.languages import language_tokens

_FAIRSEQ_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]  # In place of SentencePiece's first three.


def t5_tokenizer(checkpoint: CheckpointFiles, settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    model = _read_model(checkpoint, "spiece.model")
    tokens = [piece.piece for piece in model.pieces]
    sentinels = [f"<extra_id_{number}>" for number in range(settings.get("extra_ids", 100))]
    tokens += reversed(sentinels)
    tokenizer = _splitting_at_spaces(model, {token: n for n, token in enumerate(tokens)})
    tokenizer.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    return ending_with(tokenizer, "</s>")


def fairseq_tokenizer(
    checkpoint: CheckpointFiles, kind: str, settings: dict[str, Any]
) -> tokenizers.Tokenizer:
    """Convert that of mBART, M2M100 or NLLB. Its language tokens are yet to be put in place."""
    model, added = (
        _read_model(checkpoint, "sentencepiece.bpe.model"),
        language_tokens(kind, settings),
    )
    if kind == "M2M100":
        checkpoint.require("vocab.json")
        ids = checkpoint.read_json("vocab.json")
    else:
        added = [*added, "<mask>"]  # In the vocabulary too, or Transformers would shift the rest.
        tokens = [*_FAIRSEQ_TOKENS, *(piece.piece for piece in model.pieces[3:]), *added]
        ids = {token: n for n, token in enumerate(tokens)}
    tokenizer = _splitting_at_spaces(model, ids)
    tokenizer.add_special_tokens([*_FAIRSEQ_TOKENS, *added])
    return ending_with(tokenizer, "</s>")


def ending_with(tokenizer: tokenizers.Tokenizer, end: str) -> tokenizers.Tokenizer:
    special = [(end, tokenizer.token_to_id(end))]
    tokenizer.post_processor = processors.TemplateProcessing(
        f"$A {end}", f"$A {end} $B {end}", special
    )
    return tokenizer


def _read_model(checkpoint: CheckpointFiles, file: str) -> Any:
    from sentencepiece import sentencepiece_model_pb2  # Here, since few checkpoints need it.

    model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    model.ParseFromString(checkpoint.require(file).read_bytes())
    if not model.pieces:
        raise InputError(f"{file} is not a SentencePiece model")
    return model


def _splitting_at_spaces(model: Any, ids: Mapping[str, int]) -> tokenizers.Tokenizer:
    scores = {piece.piece: piece.score for piece in model.pieces}
    if model.trainer_spec.model_type == model.trainer_spec.BPE:
        merges = _merges([x for x in sorted(scores, key=lambda x: -scores[x]) if x in ids])
        core: Any = models.BPE(dict(ids), merges, unk_token="<unk>", fuse_unk=True)
    else:
        pieces = [(token, scores.get(token, 0.0)) for token in sorted(ids, key=ids.__getitem__)]
        core = models.Unigram(pieces, ids["<unk>"], False)
    tokenizer = tokenizers.Tokenizer(core)
    if folding := model.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(folding)
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(SPACE_MARK)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.Metaspace(SPACE_MARK)
    return tokenizer


def _merges(best_first: Sequence[str]) -> list[tuple[str, str]]:
    """SentencePiece joins whichever two neighbours make the piece with the highest score."""
    known = set(best_first)
    splits = ((piece[:cut], piece[cut:]) for piece in best_first for cut in range(1, len(piece)))
    return [(left, right) for left, right in splits if left in known and right in known]
