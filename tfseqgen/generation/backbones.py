"""The backbone that a model's constructor is given, or builds from its size arguments."""

from typing import Any

from tfseqgen.errors import InputError, require_choice
from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.options import ARCHITECTURES
from tfseqgen.networks.recurrent.backbone import RecurrentBackbone
from tfseqgen.networks.transformer.backbone import TransformerBackbone
from tfseqgen.tokenizers.tokenizer import Tokenizer


def new_backbone(
    source_tokenizer: Tokenizer, target_tokenizer: Tokenizer, sizes: dict[str, Any]
) -> Backbone:
    """Build a backbone from `architecture` and its own arguments. A None keeps the default."""
    sizes = {name: value for name, value in sizes.items() if value is not None}
    architecture = require_choice(
        "architecture", sizes.pop("architecture", ARCHITECTURES[0]), ARCHITECTURES
    )
    if source_tokenizer is not target_tokenizer:
        sizes["source_vocabulary_size"] = source_tokenizer.vocabulary_size
    kind = TransformerBackbone if architecture == "transformer" else RecurrentBackbone
    return kind(target_tokenizer.vocabulary_size, **sizes)


def given_backbone(
    backbone: Backbone,
    source_tokenizer: Tokenizer,
    target_tokenizer: Tokenizer,
    sizes: dict[str, Any],
) -> Backbone:
    """Check that a user's backbone suits the tokenizers, and that no size was given beside it."""
    if not isinstance(backbone, Backbone):
        raise InputError(f"backbone must be a layers.Backbone, not {backbone!r:.60}")
    for name, value in sizes.items():
        if value is not None:
            raise InputError(f"{name} is for the model's own backbone: pass it to yours")
    for role, size, tokenizer in (
        ("outputs", backbone.vocabulary_size, target_tokenizer),
        ("condition", backbone.condition_vocabulary_size, source_tokenizer),
    ):
        if size != tokenizer.vocabulary_size:
            raise InputError(
                f"the backbone has a vocabulary of {size} for the {role}, "
                f"and their tokenizer has {tokenizer.vocabulary_size}"
            )
    backbone.build_weights()
    return backbone
