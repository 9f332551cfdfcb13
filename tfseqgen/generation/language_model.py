from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import BatchSource, Columns
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.texts import Texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.stack_backbones import StackBackbone, backbone_type
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.normalization import normalize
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

    After `fit(prompts, completions)` it is conditional, and acts as a `Seq2Seq` does: `generate`
    gives only the completion, greedily, and one sequence of texts is taken for prompts.

    Args:
        conditional: makes it so from the start.
        max_length: the most tokens of a text, or of a prompt and of a completion each.

    The other arguments are those of `Seq2Seq`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        architecture: str = "transformer",
        width: int = 128,
        depth: int | None = None,
        heads: int = 4,
        dropout: float = 0.1,
        max_length: int = 256,
        conditional: bool = False,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(tokenizer, tokenizer, max_length=max_length, **kwargs)
        self.is_conditional = bool(conditional)
        sizes: dict[str, Any] = {"width": width, "heads": heads, "dropout": dropout}
        if backbone is not None:
            if isinstance(backbone, StackBackbone) and backbone.encoder_depth:
                raise InputError("a LanguageModel is decoder-only: pass encoder_depth=0")
            sizes.update(architecture=architecture, depth=depth)
            self._use_given(backbone, LanguageModel.__init__, sizes)
        else:
            sizes.update(encoder_depth=0, decoder_depth=depth)
            built = backbone_type(architecture)(tokenizer.vocabulary_size, **sizes)
            self._use_built(built, ("target_embedding", "decoder"))
        self.built = True

    def log_prob(self, texts: Texts, completions: Texts | None = None) -> np.ndarray:
        """log P(text) for each text, or log P(completion | prompt), the end token included."""
        examples = self.read_examples(texts, completions)
        if isinstance(examples, Prompts):
            raise InputError("this LanguageModel is conditional: give prompts and completions")
        return self._log_probs(examples)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """The logits [batch, length, vocabulary] of each token, from padded ids.

        A conditional model takes those of the prompts and those of the completions, as a pair.
        """
        prompts, targets = inputs if self.is_conditional else (None, inputs)
        return self.logits(prompts, targets, training=training)

    def encode_examples(self, examples: Examples) -> Columns:
        if not isinstance(examples, PlainTexts):
            return super().encode_examples(examples)
        column = Column.encode("text", examples.texts, self.target_tokenizer, self.max_length)
        return {"target": column}

    def before_training(self, examples: Examples, batches: BatchSource) -> None:
        if isinstance(examples, Pairs | Prompts):
            self.is_conditional = True

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        if self.is_conditional:
            return super().read_inputs(texts)
        ids = self.target_tokenizer.encode_tensor(texts)
        return ids[:, :0], ids[:, : self.max_length], ids.row_lengths()

    def write_outputs(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        if self.is_conditional:
            return super().write_outputs(texts, prefixes, ids)
        # The prompt comes back as it was written, even its unknown words.
        decode = self.target_tokenizer.decode_tensor
        prompts = normalize(texts, lowercase=self.target_tokenizer.lowercase)
        start = tf.strings.length(decode(prefixes[:, : tf.shape(ids)[1]]))
        return prompts + tf.strings.substr(decode(ids), start, -tf.ones_like(start))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        if self.has_built_backbone:
            del config["encoder_depth"]
            config["depth"] = config.pop("decoder_depth")
        tokenizer = keras.saving.serialize_keras_object(self.target_tokenizer)
        return {**config, "tokenizer": tokenizer, "conditional": self.is_conditional}

    def _as_inputs(self, inputs: Texts | int) -> Sequence[str]:
        if not isinstance(inputs, int | np.integer):
            return super()._as_inputs(inputs)
        if self.is_conditional:
            raise InputError("this LanguageModel is conditional: give prompts, and not a number")
        return [""] * require_count("the number of texts", inputs, minimum=0)
