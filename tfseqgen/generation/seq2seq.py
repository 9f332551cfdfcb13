from collections.abc import Sequence
from typing import Any

import keras

from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.backbones import given_backbone, new_backbone
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.heads.copying import CopyingHead
from tfseqgen.generation.heads.softmax import SoftmaxHead
from tfseqgen.generation.preprocessors.copying import CopyingPreprocessor
from tfseqgen.generation.preprocessors.pass_through import PassThroughPreprocessor
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor, limit_settings
from tfseqgen.networks.backbone import Backbone
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class Seq2Seq(Generator):
    """Writes a target text for a source text: a translator, a chatbot, a summariser.

    >>> from tfseqgen.text import WordTokenizer
    >>> sources, targets = ["one", "two"], ["un", "deux"]
    >>> words = WordTokenizer.from_texts(sources + targets)
    >>> model = Seq2Seq(words, width=32, encoder_depth=1, decoder_depth=1)
    >>> model.compile()
    >>> _ = model.fit(sources, targets, epochs=60, verbose=0)
    >>> model.generate(["two", "", "one"])
    ['deux', '', 'un']

    Args:
        source_tokenizer: reads the sources.
        target_tokenizer: writes the targets. Without it, both sides share the first tokenizer and
            one table of embeddings.
        architecture: "transformer", the default, or "recurrent" for LSTMs with attention.
        width: the size of the embeddings and of every layer; by default 128.
        encoder_depth, decoder_depth: layers; by default 2 for a Transformer and 1 for LSTMs.
        heads: of attention; by default 4.
        dropout: by default 0.1.
        max_length: the most tokens of a source or an output. By default it is 256, and rises if
            `fit` meets longer texts. With a limit of yours, `fit` leaves those out and counts them.
        domains: the names of the languages or styles that it can be told to write. `fit` then
            takes `{name: (sources, targets)}`, with the targets in the domain of that name.
        copy: lets it point at a word of the source, even one outside the vocabulary, instead of
            writing one. Both sides must share a tokenizer.
        backbone: a `layers.Backbone`, in place of the one that `architecture`, `width`, the depths,
            `heads` and `dropout` describe.
    """

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        architecture: str | None = None,
        width: int | None = None,
        encoder_depth: int | None = None,
        decoder_depth: int | None = None,
        heads: int | None = None,
        dropout: float | None = None,
        max_length: int | None = None,
        domains: Sequence[str] = (),
        copy: bool = False,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        kind = _preprocessor_type(source_tokenizer, target_tokenizer or source_tokenizer, copy)
        limits = limit_settings(max_length)
        preprocessor = kind(source_tokenizer, target_tokenizer, domains=domains, **limits)
        tokenizers = preprocessor.source_tokenizer, preprocessor.target_tokenizer
        sizes = {
            "architecture": architecture,
            "width": width,
            "encoder_depth": None
            if encoder_depth is None
            else require_count("depth", encoder_depth),
            "decoder_depth": decoder_depth,
            "heads": heads,
            "dropout": dropout,
        }
        if backbone is None:
            backbone = new_backbone(*tokenizers, sizes)
        else:
            backbone = given_backbone(backbone, *tokenizers, sizes)

        shape, domain_count = (backbone.vocabulary_size, backbone.width), len(preprocessor.domains)
        if copy:
            head = CopyingHead(*shape, domains=domain_count, max_length=preprocessor.max_length)
        else:
            head = SoftmaxHead(*shape, domains=domain_count)
        super().__init__(preprocessor, backbone, head, **kwargs)
        if copy:
            self.require_encoder("copying")


def _preprocessor_type(source: Tokenizer, target: Tokenizer, copy: bool) -> type[Preprocessor]:
    if isinstance(source, PassThroughTokenizer):
        if copy or source is not target:
            raise InputError("a PassThroughTokenizer serves both sides, and cannot go with copy")
        return PassThroughPreprocessor
    if copy and source is not target:
        raise InputError("to copy, a model needs one tokenizer, made from both sides")
    return CopyingPreprocessor if copy else Preprocessor
