"""A trained model, made ready for texts with new words."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Pairs
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import Texts
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError
from tfseqgen.generation.for_corpus import length_limit
from tfseqgen.generation.generator import Generator
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer

_RARE_SHARE = 0.1


def grow_vocabulary(model: Generator, sources: Texts, targets: Texts | None = None) -> Generator:
    """A copy of the model that also knows the words of these texts, and has room for their length.

    Old tokens keep their ids and weights. A new one starts from the tokens that it used to be read
    as, or else from the rarest ones. The copy is not compiled.
    """
    if not model.has_built_backbone:
        raise InputError("a vocabulary cannot grow if the backbone is pretrained or your own")
    examples = as_examples(sources, targets)
    is_pairs = isinstance(examples, Pairs)
    sides = (
        [examples.sources, examples.targets] if isinstance(examples, Pairs) else [examples.inputs]
    )
    if model.shares_vocabulary:
        source = target = model.target_tokenizer.grown(Lines(itertools.chain(*sides)))
        if is_pairs and isinstance(source, PassThroughTokenizer):
            source = target = source.with_words_of(*sides)
    elif is_pairs:
        source = model.source_tokenizer.grown(sides[0])
        target = model.target_tokenizer.grown(sides[1])
    else:
        raise InputError("this model has a vocabulary for each side: give sources and targets")

    config = model.get_config()
    tokenizers = {"tokenizer": target, "source_tokenizer": source, "target_tokenizer": target}
    config |= {name: each for name, each in tokenizers.items() if config.get(name) is not None}
    longest = max(source.lengths(sides[0]).max(), target.lengths(sides[-1]).max())
    if longest >= model.max_length:
        limits = length_limit(source, sides[0]), length_limit(target, sides[-1])
        config["max_length"] = max(model.max_length, *limits)
    grown = type(model).from_config(config)
    _copy_weights(model, grown)
    return grown


def _copy_weights(old: Any, new: Any) -> None:
    source_table = getattr(old.backbone.source_embedding, "table", None)
    of_sources = _origins(old.source_tokenizer, new.source_tokenizer)
    of_targets = _origins(old.target_tokenizer, new.target_tokenizer)
    for before, after in zip(old.weights, new.weights, strict=True):
        values = before.numpy()
        if before.shape != after.shape:
            origins = of_sources if before is source_table else of_targets
            values = np.concatenate([values, _new_rows(values, origins, after)])
        after.assign(values)


def _origins(old: Tokenizer, new: Tokenizer) -> list[Sequence[int]]:
    """For each new token, the old ids that it starts from."""
    size = old.vocabulary_size
    rare = range(size - max(int(_RARE_SHARE * size), 1), size)  # A vocabulary is by frequency.
    read_as = old.encode(new.vocabulary[size:])
    return [rare if UNKNOWN_ID in ids or not ids else tuple(ids) for ids in read_as]


def _new_rows(old: np.ndarray, origins: list[Sequence[int]], new: keras.Variable) -> np.ndarray:
    """With the new weight's own random start added, which tells tokens of one origin apart."""
    means = {origin: old[list(origin)].mean(axis=0) for origin in set(origins)}
    return np.stack([means[each] for each in origins]) + new.numpy()[len(old) :]
