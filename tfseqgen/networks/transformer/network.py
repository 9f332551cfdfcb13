from collections.abc import Iterator

import keras

from tfseqgen.engine import keras_hooks
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.modules import Linear, Module, Table
from tfseqgen.networks.transformer.stack import Stack
from tfseqgen.ops.memory import require_memory


class Transformer(keras.layers.Layer):
    """Every weight of an architecture. Adapters are kept apart, so that models can share these.

    Args:
        stacks_of: a Transformer of another vocabulary, whose encoder and decoder this one shares.
    """

    def __init__(self, architecture: Architecture, stacks_of: "Transformer | None" = None) -> None:
        size, width = architecture.vocabulary_size, architecture.width
        copies = 2 if architecture.starts_random else 1  # Drawing a weight takes as much again.
        require_memory(architecture.count_weights(), f"a network of width {width}", copies=copies)
        super().__init__(name="transformer")
        self.architecture = architecture
        self.embedding = Table("embedding", size, width, architecture)
        if types := architecture.token_types:
            self.token_types = Table("token_types", types, width, architecture)
        if source_size := architecture.source_vocabulary_size:
            self.source_embedding = Table("source_embedding", source_size, width, architecture)
        has_encoder = architecture.encoder_depth > 0

        def stack(key: str, reads_memory: bool) -> Stack:
            if stacks_of is not None:
                return getattr(stacks_of, key)
            return Stack(key, architecture, reads_memory=reads_memory, name=key)

        if has_encoder:
            self.encoder = stack("encoder", reads_memory=False)
        if architecture.decoder_depth:
            self.decoder = stack("decoder", reads_memory=has_encoder)
        if not architecture.is_tied:
            self.head = Table("head", size, width, architecture)
        if architecture.has_output_bias:
            self.output_bias = Table("output_bias", 1, size, architecture)
            self.output_bias.trainable = False
        if classes := architecture.classes:
            self.pooler = Linear("pooler", (width, width), architecture, has_bias=True)
            self.classifier = Linear("classifier", (width, classes), architecture, has_bias=True)
        if outputs := architecture.projection_width:
            self.projection = Linear("projection", (width, outputs), architecture, has_bias=True)
        self.built = True

    def modules(self) -> list[Module]:
        return list(_modules_in(self))

    def freeze_body(self) -> None:
        """Freeze every module but a classifier, which is small and particular to its task."""
        for module in self.modules():
            if module.key != "classifier":
                module.trainable = False

    def linears_of_blocks(self) -> list[Linear]:
        """Return the dense layers that LoRA adapts."""
        in_stacks = [x for x in self.modules() if x.key.startswith(("encoder.", "decoder."))]
        return [module for module in in_stacks if isinstance(module, Linear)]


def _modules_in(layer: keras.layers.Layer) -> Iterator[Module]:
    for part in keras_hooks.sublayers(layer):
        if isinstance(part, Module):
            yield part
        else:
            yield from _modules_in(part)
