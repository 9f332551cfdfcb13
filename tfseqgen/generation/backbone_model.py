"""What generators and scorers share: tokenizers and a backbone, and how those are stored."""

import contextlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras

from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError
from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.stack_backbones import StackBackbone
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer


class BackboneModel(TextModel):
    """A head on a backbone, which the user gives or the model builds from its size arguments.

    Keras stores a weight under the first attribute path by which it reaches it, and an optimizer's
    state in the order of the layers. A backbone that is given is stored under `backbone`. The
    layers of one that the model has built are stored as its own, as format 1 has them.
    """

    format_version = 2
    backbone: Backbone

    def __init__(
        self, source_tokenizer: Tokenizer, target_tokenizer: Tokenizer, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.source_tokenizer = check_tokenizer(source_tokenizer)
        self.target_tokenizer = check_tokenizer(target_tokenizer)
        self.has_built_backbone = False

    def __dir__(self) -> Iterable[str]:
        hidden = {"backbone"} if vars(self).get("has_built_backbone") else set()
        return [name for name in super().__dir__() if name not in hidden]

    def copy_backbone(self) -> Backbone:
        """Another one, with the same weights."""
        copy = type(self.backbone).from_config(self.backbone.get_config())
        copy.build_weights()
        copy.set_weights(self.backbone.get_weights())
        return copy

    def _use_given(self, backbone: Backbone, constructor: Callable, sizes: Mapping) -> None:
        """`sizes` are the arguments of `constructor` from which it would have built one."""
        if not isinstance(backbone, Backbone):
            raise InputError(f"backbone must be a layers.Backbone, not {backbone!r:.60}")
        parameters = inspect.signature(constructor).parameters
        for name, value in sizes.items():
            if value != parameters[name].default:
                raise InputError(f"{name} is for the model's own backbone: pass it to yours")
        for role, size, tokenizer in (
            ("outputs", backbone.vocabulary_size, self.target_tokenizer),
            ("condition", backbone.condition_vocabulary_size, self.source_tokenizer),
        ):
            if size != tokenizer.vocabulary_size:
                raise InputError(
                    f"the backbone has a vocabulary of {size} for the {role}, "
                    f"and their tokenizer has {tokenizer.vocabulary_size}"
                )
        backbone.build_weights()
        self.backbone = backbone

    def _use_built(self, backbone: StackBackbone, stored_order: Iterable[str]) -> None:
        layers = {
            "target_embedding": backbone.embedding,
            "source_embedding": backbone.source_embedding,
            "encoder": backbone.encoder,
            "decoder": backbone.decoder,
        }
        for name in stored_order:
            if layers[name] is not None:
                setattr(self, name, layers[name])
        # Past Keras's tracking, which has its layers already.
        object.__setattr__(self, "backbone", backbone)
        self.has_built_backbone = True

    def _backbone_config(self) -> dict[str, Any]:
        if not (self.has_built_backbone and isinstance(self.backbone, StackBackbone)):
            return {"backbone": keras.saving.serialize_keras_object(self.backbone)}
        sizes = self.backbone.get_config()
        names = ("width", "encoder_depth", "decoder_depth", "heads", "dropout")
        return {"architecture": self.backbone.architecture, **{name: sizes[name] for name in names}}

    def _knowing_own_classes(self) -> contextlib.AbstractContextManager:
        """For a copy made in memory, the user's classes need not be registered."""
        parts = (self.backbone, self.source_tokenizer, self.target_tokenizer)
        classes = {keras.saving.get_registered_name(type(part)): type(part) for part in parts}
        return keras.saving.custom_object_scope(classes)
