"""A trained model's parts, made ready for texts with new words."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples, Pairs, Preferences, TwoCorpora
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.generation.heads.head import Head
from tfseqgen.generation.preprocessors.checkpoint import CheckpointPreprocessor
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.generation.token_model import TokenModel
from tfseqgen.networks.backbone import Backbone
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.row_growth import grown_backbone
from tfseqgen.tokenizers.tokenizer import Tokenizer

_RARE_SHARE = 0.1


def count_tokens(preprocessor: Preprocessor) -> int:
    """Return the number of tokens in all of a model's vocabularies."""
    if isinstance(preprocessor, CheckpointPreprocessor):  # Its table may have spare rows.
        return len(preprocessor.target_tokenizer.codec.ids)
    tokenizers = {preprocessor.source_tokenizer, preprocessor.target_tokenizer}
    return sum(each.vocabulary_size for each in tokenizers)


def sides_of(examples: Examples) -> list[Sequence[str]]:
    """Return the sources and the targets, or the one side that the examples have."""
    if isinstance(examples, Pairs):
        return [examples.sources, examples.targets]
    if isinstance(examples, Preferences):
        return [[*examples.sources] * 2, [*examples.chosen, *examples.rejected]]
    if isinstance(examples, TwoCorpora):
        return [Lines(itertools.chain(*examples.corpora.values()))] * 2
    return [examples.inputs]


def corpus_digest(sides: Sequence[Sequence[str]]) -> str:
    """Return a digest of the texts, whatever their order."""
    hashes = (
        hashlib.blake2b(text.encode(), digest_size=8).digest() for text in itertools.chain(*sides)
    )
    return f"{sum(map(int.from_bytes, hashes)) % 2**64:016x}"


def grown_parts(model: TokenModel, preprocessor: Preprocessor) -> tuple[Backbone, Head]:
    """Return the model's backbone and head, or copies if a grown preprocessor needs more rows.

    Old tokens keep their ids and weights. A new one starts from the tokens that it used to be read
    as, or else from the rarest ones.
    """
    if isinstance(model.backbone, GeneratorBackbone):
        tokenizers: Any = model.target_tokenizer, preprocessor.target_tokenizer
        return grown_backbone(model.backbone, *tokenizers), model.head
    if count_tokens(preprocessor) == count_tokens(model.preprocessor):
        return model.backbone, model.head
    size = preprocessor.target_tokenizer.vocabulary_size
    config = {**model.backbone.get_config(), "vocabulary_size": size}
    if config["source_vocabulary_size"] is not None:
        config["source_vocabulary_size"] = preprocessor.source_tokenizer.vocabulary_size
    backbone = type(model.backbone).from_config(config)
    backbone.is_trained = model.backbone.is_trained

    head = type(model.head).from_config({**model.head.get_config(), "vocabulary_size": size})

    of_sources = _origins(model.source_tokenizer, preprocessor.source_tokenizer)
    of_targets = _origins(model.target_tokenizer, preprocessor.target_tokenizer)
    old_weights = [*model.backbone.weights, *model.head.weights]
    for old, new in zip(old_weights, [*backbone.weights, *head.weights], strict=True):
        values = old.numpy()
        if old.shape != new.shape:
            is_of_targets = new is backbone.token_table() or new is head.output_bias
            origins = of_targets if is_of_targets else of_sources
            values = np.concatenate([values, _new_rows(values, origins, new)])
        new.assign(values)
        new.trainable = old.trainable
    return backbone, head


def _origins(old: Tokenizer, new: Tokenizer) -> list[Sequence[int]]:
    """Return the old ids that each new token starts from."""
    size = old.vocabulary_size
    rare = range(size - max(int(_RARE_SHARE * size), 1), size)  # A vocabulary is by frequency.
    read_as = old.encode(new.vocabulary[size:])
    return [rare if UNKNOWN_ID in ids or not ids else tuple(ids) for ids in read_as]


def _new_rows(old: np.ndarray, origins: list[Sequence[int]], new: keras.Variable) -> np.ndarray:
    """Return each origin's mean plus the row's random start, which tells its tokens apart."""
    means = {origin: old[list(origin)].mean(axis=0) for origin in set(origins)}
    return np.stack([means[origin] for origin in origins]) + new.numpy()[len(old) :]
