from collections.abc import Iterator

import keras

from tfseqgen.engine import keras_hooks
from tfseqgen.networks.configurable.architecture import Architecture
from tfseqgen.networks.configurable.modules import Linear, Module, Table
from tfseqgen.networks.configurable.stack import Stack
from tfseqgen.ops.memory import require_memory


class Transformer(keras.layers.Layer):
    """Every weight of a checkpoint. Adapters are kept apart, so that models can share one."""

    def __init__(self, architecture: Architecture) -> None:
        require_memory(architecture.count_weights(), "this pretrained model")
        super().__init__(name="transformer")
        self.architecture = architecture
        size, width = architecture.vocabulary_size, architecture.width
        self.embedding = Table("embedding", (size, width))
        if architecture.token_types:
            self.token_types = Table("token_types", (architecture.token_types, width))
        if architecture.encoder_depth:
            self.encoder = Stack("encoder", architecture)
        if architecture.decoder_depth:
            self.decoder = Stack("decoder", architecture)
        if not architecture.is_tied:
            self.head = Table("head", (size, width))
        if architecture.has_output_bias:
            self.output_bias = Table("output_bias", (1, size))
            self.output_bias.trainable = False
        if architecture.classes:
            self.pooler = Linear("pooler", width, width, has_bias=True)
            self.classifier = Linear("classifier", width, architecture.classes, has_bias=True)
        if architecture.projection_width:
            outputs = architecture.projection_width
            self.projection = Linear("projection", width, outputs, has_bias=True)
        self.built = True

    def modules(self) -> list[Module]:
        return list(_modules_in(self))

    def freeze_body(self) -> None:
        """All but a classifier, which is small and particular to its task."""
        for module in self.modules():
            if module.key != "classifier":
                module.trainable = False

    def linears_of_blocks(self) -> list[Linear]:
        """Those that LoRA adapts."""
        in_stacks = [x for x in self.modules() if x.key.startswith(("encoder.", "decoder."))]
        return [module for module in in_stacks if isinstance(module, Linear)]


def _modules_in(layer: keras.layers.Layer) -> Iterator[Module]:
    for part in keras_hooks.sublayers(layer):
        if isinstance(part, Module):
            yield part
        else:
            yield from _modules_in(part)
