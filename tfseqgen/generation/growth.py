"""A trained model's parts, made ready for texts with new words."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np

from tfseqgen.data.examples import Examples, Pairs
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.generation.heads.head import Head
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.generation.token_model import TokenModel
from tfseqgen.networks.backbone import Backbone
from tfseqgen.tokenizers.tokenizer import Tokenizer

_RARE_SHARE = 0.1


class Capacity(NamedTuple):
    """What growth may raise: the tokens in all of a model's vocabularies, and its length limit."""

    tokens: int
    max_length: int


def capacity(preprocessor: Preprocessor) -> Capacity:
    tokenizers = {preprocessor.source_tokenizer, preprocessor.target_tokenizer}
    return Capacity(sum(each.vocabulary_size for each in tokenizers), preprocessor.max_length)


def sides_of(examples: Examples) -> list[Sequence[str]]:
    return (
        [examples.sources, examples.targets] if isinstance(examples, Pairs) else [examples.inputs]
    )


def corpus_digest(sides: Sequence[Sequence[str]]) -> str:
    """Return a digest of the texts, whatever their order."""
    hashes = (
        hashlib.blake2b(text.encode(), digest_size=8).digest() for text in itertools.chain(*sides)
    )
    return f"{sum(map(int.from_bytes, hashes)) % 2**64:016x}"


def grown_parts(model: TokenModel, preprocessor: Preprocessor) -> tuple[Backbone, Head]:
    """Return copies of the model's backbone and head that suit a grown preprocessor.

    Old tokens keep their ids and weights. A new one starts from the tokens that it used to be read
    as, or else from the rarest ones.
    """
    size = preprocessor.target_tokenizer.vocabulary_size
    config = {**model.backbone.get_config(), "vocabulary_size": size}
    if config["source_vocabulary_size"] is not None:
        config["source_vocabulary_size"] = preprocessor.source_tokenizer.vocabulary_size
    backbone = type(model.backbone).from_config(config)
    backbone.is_trained = model.backbone.is_trained

    config = {**model.head.get_config(), "vocabulary_size": size}
    if model.head.copies:
        config["max_length"] = preprocessor.max_length
    head = type(model.head).from_config(config)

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
