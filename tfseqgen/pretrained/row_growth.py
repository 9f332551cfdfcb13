"""A pretrained network's tables, with rows for the tokens that its tokenizer has gained."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfseqgen.networks.transformer.modules import Table
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer

# A new row starts this far from the table's mean towards the tokens that it was read as. The mean's
# logit is far below any likely token's, so the row reads as they did but is not written for them.
_SHARE_OF_ORIGIN = 0.5
_NOISE = 0.1  # Tells new tokens apart, in units of the table's spread.
_STEP = 0.01  # How far a step at the default rate moves a new row, in the same units.


def grown_backbone(
    backbone: GeneratorBackbone, old: PretrainedTokenizer, new: PretrainedTokenizer
) -> GeneratorBackbone:
    """Return a backbone that can learn the tokens that only `new` writes, or this one if none.

    New tokens take a table's spare rows first, of which T5 has 28.
    """
    added = {row: token for token, row in new.codec.ids.items() if token not in old.codec.ids}
    no_longer_special = old.codec.special_tokens - new.codec.special_tokens
    rows = sorted({*added, *(new.codec.ids[token] for token in no_longer_special)})
    if not rows:
        return backbone
    grown = _resized(backbone, new.id_map.rows, rows)
    origins = {row: _read_as(old, token) for row, token in added.items()}
    for before, table in zip(backbone.token_tables(), grown.token_tables(), strict=True):
        _start_rows(table, before.weight.numpy(), origins)
    return grown


def _resized(backbone: GeneratorBackbone, size: int, rows: Sequence[int]) -> GeneratorBackbone:
    """Return a backbone with tables of this size, padded with zeros, and adapters for the rows."""
    checkpoint = backbone.checkpoint_config
    checkpoint |= {x: size for x in ("vocab_size", "decoder_vocab_size") if checkpoint.get(x)}
    config = backbone.get_config()
    taught = config.get("taught_tokens") or {"rows": [], "gains": _gains(backbone)}
    config |= {
        "config": json.dumps(checkpoint),
        "id_map": dataclasses.asdict(dataclasses.replace(backbone.id_map, rows=size)),
        "taught_tokens": {**taught, "rows": list(dict.fromkeys([*taught["rows"], *rows]))},
    }

    def padded(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return np.pad(
            values, [(0, after - now) for now, after in zip(values.shape, shape, strict=True)]
        )

    return with_new_tables(backbone, config, padded)


def with_new_tables(
    backbone: GeneratorBackbone, config: dict[str, Any], resize: Callable[..., np.ndarray]
) -> GeneratorBackbone:
    """Return the backbone of a config with another vocabulary. The two share their layers.

    Args:
        resize: gives a weight's new values from its old ones and its new shape, where that differs.
    """
    shared = {"stacks_of": backbone.transformer, "origin": backbone.origin}
    changed = GeneratorBackbone.from_config({**config, **shared})
    parts = [(backbone.transformer, changed.transformer)]
    parts += zip(backbone.adapters, changed.adapters, strict=True)
    parts += zip(backbone.token_adapters, changed.token_adapters, strict=False)
    for old_part, new_part in parts:
        for old, new in zip(old_part.weights, new_part.weights, strict=True):
            if new is not old:
                new.assign(old if new.shape == old.shape else resize(old.numpy(), new.shape))
                new.trainable = old.trainable
    return changed


def _gains(backbone: GeneratorBackbone) -> list[float]:
    """Adam's step has the size of its rate, and T5's embeddings are 20,000 times that."""
    rate = backbone.likelihood_rate()
    spreads = (_spread(table.weight.numpy()) for table in backbone.token_tables())
    return [float(f"{_STEP * spread / rate:.2g}") for spread in spreads]  # Alike on every machine.


def _spread(table: np.ndarray) -> float:
    return float(np.sqrt(table.var(axis=0).mean()))


def _read_as(tokenizer: PretrainedTokenizer, token: str) -> list[int]:
    """Return the ids that a token's text had, without a space that the tokenizer put before it."""
    (ids,) = tokenizer.codec.encode([token])
    space = tokenizer.codec.ids.get("\u2581", tokenizer.id_map.unknown)
    return [number for number in ids if number != space] or [space]


def _start_rows(table: Table, old: np.ndarray, origins: dict[int, list[int]]) -> None:
    values, mean, spread = table.weight.numpy(), old.mean(axis=0), _spread(old)
    for row, origin in origins.items():
        # Seeded, since a run that resumes makes its frozen weights again.
        noise = np.random.default_rng(row).normal(0, _NOISE * spread, len(mean))
        values[row] = mean + _SHARE_OF_ORIGIN * (old[origin].mean(axis=0) - mean) + noise
    table.weight.assign(values)
