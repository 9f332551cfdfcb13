from typing import Any

import keras

from tfseqgen.errors import InputError
from tfseqgen.generation.backbones import given_backbone, new_backbone
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.heads.softmax import SoftmaxHead
from tfseqgen.generation.preprocessors.plain_texts import PlainTextPreprocessor
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor, limit_settings
from tfseqgen.networks.backbone import Backbone
from tfseqgen.tokenizers.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class LanguageModel(Generator):
    """A decoder-only model, for plain texts or for prompts and their completions.

    After `fit(texts)`, `generate` takes prompts, or a number of texts to write from nothing. It
    samples at random unless told otherwise, and an output begins with its prompt.

    >>> from tfseqgen import samplers, text
    >>> texts = ["a dog barks", "a cat purrs"]
    >>> model = LanguageModel(text.WordTokenizer.from_texts(texts), width=32, depth=1)
    >>> model.compile()
    >>> _ = model.fit(texts, epochs=60, verbose=0)
    >>> model.generate(["a cat"], sampler=samplers.Greedy())
    ['a cat purrs']

    Args:
        conditional: makes it act as a `Seq2Seq` does. It learns from `fit(prompts, completions)`,
            and `generate` gives only the completion, greedily.
        depth: the number of layers; by default 2 for a Transformer and 1 for LSTMs.
        max_length: the most tokens of a text, or of a prompt and of a completion each.

    The other arguments are those of `Seq2Seq`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        architecture: str | None = None,
        width: int | None = None,
        depth: int | None = None,
        heads: int | None = None,
        dropout: float | None = None,
        max_length: int | None = None,
        conditional: bool = False,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        kind = Preprocessor if conditional else PlainTextPreprocessor
        preprocessor = kind(tokenizer, **limit_settings(max_length))
        sizes = {"architecture": architecture, "width": width, "heads": heads, "dropout": dropout}
        if backbone is None:
            depths = {"encoder_depth": 0, "decoder_depth": depth}
            backbone = new_backbone(tokenizer, tokenizer, sizes | depths)
        else:
            backbone = given_backbone(backbone, tokenizer, tokenizer, {**sizes, "depth": depth})
            if backbone.has_encoder:
                raise InputError("a LanguageModel is decoder-only: pass encoder_depth=0")
        head = SoftmaxHead(backbone.vocabulary_size, backbone.width, domains=0)
        super().__init__(preprocessor, backbone, head, **kwargs)
