import dataclasses
import json
from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.networks.backbone import Purpose
from tfseqgen.networks.training_defaults import PRETRAINED
from tfseqgen.networks.transformer.backbone import BaseTransformerBackbone
from tfseqgen.networks.transformer.modules import Adapter
from tfseqgen.networks.transformer.network import Transformer
from tfseqgen.optimizers.fused_adam import FusedAdam
from tfseqgen.pretrained.families import family_of
from tfseqgen.pretrained.ids import RESERVED, IdMap
from tfseqgen.pretrained.local_paths import without_paths

_LORA_RATE_FACTOR = 5.0
_HIGHEST_LORA_RATE = 2e-3


class CheckpointBackbone(BaseTransformerBackbone):
    """What pretrained generators and encoders share: a Transformer, its id map and its adapters.

    Args:
        config: the checkpoint's `config.json`.
        changes: the fields of the architecture that follow from the checkpoint's other files.
        dropout: in place of the checkpoint's own rates.
        lora_rank: freezes the Transformer, and adapts every linear layer of its blocks.
        freezes_embedding: the tokens' embeddings stay as they are.
        transformer: a Transformer to share, in place of a new one that is yet to be loaded.
        stacks_of: a Transformer of another vocabulary, whose encoder and decoder to share.
    """

    training_defaults = PRETRAINED
    is_trained = True

    def __init__(
        self,
        config: Mapping[str, Any],
        id_map: IdMap,
        *,
        changes: Mapping[str, Any] | None = None,
        dropout: float | None = None,
        lora_rank: int | None = None,
        lora_alpha: float | None = None,
        freezes_embedding: bool = False,
        transformer: Transformer | None = None,
        stacks_of: Transformer | None = None,
        **kwargs: Any,
    ) -> None:
        family = family_of(config)
        architecture = dataclasses.replace(family.architecture(config), **(changes or {}))
        if dropout is not None:
            architecture = architecture.with_dropout(dropout)
        if lora_rank is not None:
            lora_rank = require_count("lora_rank", lora_rank)
            if lora_rank > architecture.width:
                raise InputError(f"lora_rank can be at most the width, {architecture.width}")
            lora_alpha = 2 * lora_rank if lora_alpha is None else lora_alpha
            require_positive("lora_alpha", lora_alpha)
        elif lora_alpha is not None:
            raise InputError("lora_alpha needs a lora_rank")

        transformer = transformer or Transformer(architecture, stacks_of)
        super().__init__(transformer, id_map.rows + RESERVED, **kwargs)
        self.family = family
        self.id_map = id_map
        self.dropout_rate = dropout
        self.lora_rank = lora_rank
        self.lora_alpha = lora_alpha
        # As text, which Keras neither tracks nor takes for objects of its own.
        self._config_text = json.dumps(without_paths(config))
        self._changes_text = json.dumps(changes or {})
        self.freezes_embedding = False
        if freezes_embedding:
            self.freeze_embedding()
        if lora_rank is not None and lora_alpha is not None:
            self.transformer.freeze_body()
            linears = self.transformer.linears_of_blocks()
            self.adapters = [Adapter(linear, lora_rank, lora_alpha) for linear in linears]

    def freeze_embedding(self) -> None:
        """Leave the tokens' embeddings out of all further training."""
        self.freezes_embedding = True
        self.transformer.embedding.trainable = False

    @property
    def checkpoint_config(self) -> dict[str, Any]:
        return json.loads(self._config_text)

    @property
    def full_rate(self) -> float:
        """The peak learning rate for training every weight by likelihood."""
        return self.family.learning_rate

    def likelihood_rate(self) -> float:
        """Return the family's rate, which is one for a trained model already."""
        return float(self.default_optimizer("likelihood").learning_rate.numpy())

    def least_preference_rate(self) -> float | None:
        return self.likelihood_rate() * self.family.preference_share

    @property
    def has_dropout(self) -> bool:  # type: ignore[override]
        return any(rate for name, rate in vars(self.architecture).items() if "dropout" in name)

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        if not tokens.dtype.is_floating:
            return super().embed(self.id_map.their_tensor(tokens))
        reserved = super().embed(tf.constant(self.id_map.reserved))
        return tokens[..., :RESERVED] @ reserved + super().embed(tokens[..., RESERVED:])

    def default_optimizer(self, purpose: Purpose) -> keras.optimizers.Optimizer:
        rate = self.full_rate
        if self.lora_rank is not None:
            rate = min(rate * _LORA_RATE_FACTOR, _HIGHEST_LORA_RATE)
        if purpose == "fine_tuning":
            rate *= self.family.tuning_share
        return FusedAdam(rate, epsilon=1e-8)

    def snapshot(self) -> Self:
        if self.lora_rank is None or self.transformer.trainable_weights:
            return self.copy()
        copy = self.from_config({**self.get_config(), "transformer": self.transformer})
        for key, adapter in copy.mode().adapters.items():
            adapter.set_weights(self.mode().adapters[key].get_weights())
        return copy

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "config": self._config_text,
            "changes": self._changes_text,
            "id_map": dataclasses.asdict(self.id_map),
            "dropout": self.dropout_rate,
            "lora_rank": self.lora_rank,
            "lora_alpha": self.lora_alpha,
            "freezes_embedding": self.freezes_embedding,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parsed = {name: json.loads(config[name]) for name in ("config", "changes")}
        return cls(**{**config, **parsed, "id_map": IdMap(**config["id_map"])})
