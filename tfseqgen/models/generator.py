"""What `Seq2Seq` and `LanguageModel` share: a decoder that writes text one token at a time."""

from collections.abc import Callable
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import layers, optimizers, samplers
from tfseqgen.engine.graphs import compiled
from tfseqgen.engine.inputs import Corpus
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.layers.architectures import ARCHITECTURES, make_decoder
from tfseqgen.layers.packing import MASKED, Packing
from tfseqgen.losses import softmax_log_likelihood
from tfseqgen.models.export import export_generator
from tfseqgen.models.generation import Generation, Writers
from tfseqgen.models.next_token import next_token_predictor
from tfseqgen.storage import PathLike
from tfseqgen.text import PADDING_ID, START_ID, UNKNOWN_ID, Tokenizer
from tfseqgen.text.batching import Batch, Batches
from tfseqgen.text.texts import Texts, as_texts

MAX_LENGTH = 4096


class Generator(TextModel):
    """P(output | input), as a product over the output's tokens and its end token.

    An output that fills `max_length` ends there for certain, so the probabilities of all outputs
    sum to one. The methods on ids are for objectives; the others take and give text.
    """

    default_sampler: samplers.Sampler = samplers.Greedy()

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        architecture: str,
        width: int,
        depth: int,
        heads: int,
        dropout: float,
        max_length: int,
        reads_memory: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if require_count("max_length", max_length) > MAX_LENGTH:
            raise InputError(f"max_length can be at most {MAX_LENGTH}, not {max_length}")
        self.target_tokenizer = check_tokenizer(tokenizer)
        self.architecture = require_choice("architecture", architecture, ARCHITECTURES)
        self.max_length = max_length
        self.target_embedding = layers.TokenEmbedding(
            tokenizer.vocabulary_size, width, name="target_embedding"
        )
        self.decoder = make_decoder(
            architecture, width, depth, heads, dropout, reads_memory=reads_memory
        )
        self.output_bias = self.add_weight(
            name="output_bias",
            shape=(tokenizer.vocabulary_size,),
            initializer="zeros",
            autocast=False,
        )
        self.perplexity = _Perplexity(name="perplexity")
        self.accuracy = keras.metrics.Mean(name="accuracy")
        self._writers = Writers(self)
        self._score = compiled(self.token_log_probs, *[tf.TensorSpec([None, None], tf.int32)] * 2)

    # Text.

    def generate(
        self,
        inputs: Texts,
        *,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> list[str]:
        """One output for each input, in order. The unknown token is never written.

        `max_length` limits the outputs, in tokens, to less than the model's own limit.
        """
        found = self.generate_scored(inputs, sampler=sampler, max_length=max_length)
        return [best.text for best, *_ in found]

    def generate_scored(
        self,
        inputs: Texts,
        *,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> list[list[Generation]]:
        """For each input, its outputs with their log-probabilities: one, or a beam's `n_best`."""
        return self._writers.get(sampler, max_length).write(as_texts(inputs, "inputs"))

    log_prob: Callable[..., np.ndarray]  # Of pairs or of texts, as the subclass defines it.

    def predict(self, x: Texts, *_: Any, **__: Any) -> np.ndarray:
        """`generate` under Keras's name."""
        return np.array(self.generate(x), object)

    def export(
        self,
        filepath: PathLike,
        *,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> None:
        """Write a SavedModel that needs only TensorFlow and answers as `generate` does.

        Its `serving_default(text=)` takes strings [batch] and gives `text` and `log_prob`.
        """
        export_generator(self._writers.get(sampler, max_length), filepath)

    def frozen_copy(self) -> Self:
        """The model as it is now, which further training leaves alone."""
        copy = type(self).from_config({**self.get_config(), "name": "reference"})
        copy.set_weights(self.get_weights())
        copy.trainable = False
        return copy

    # Ids.

    def encode(self, source_ids: tf.Tensor, *, training: bool = False) -> dict[str, tf.Tensor]:
        """What the decoder reads of the sources: `memory` and `memory_mask`, or nothing."""
        return {}

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """The source ids, the ids that the outputs must begin with, and the inputs' lengths."""
        raise NotImplementedError

    def write_outputs(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The output text for each input text, given its prefix and the sampled ids."""
        return self.target_tokenizer.decode_tensor(ids)

    def tokenizers(self) -> list[Tokenizer]:
        return [self.target_tokenizer]

    def token_log_probs(
        self,
        source_ids: tf.Tensor,
        target_ids: tf.Tensor,
        *,
        temperature: float = 1.0,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """log P(token | earlier tokens, source), [targets, length], and 0 on padding.

        Several consecutive targets may share each source. Samplers never write the unknown token,
        so a sample is scored under the distribution that drew it with `allow_unknown=False`.
        """
        packing = Packing(tf.not_equal(target_ids, PADDING_ID))
        hidden = packing.pack(self._hidden(source_ids, target_ids, training))
        table, bias = self._output_weights(allow_unknown)
        hidden = tf.cast(hidden, tf.float32)
        if temperature != 1:
            hidden, bias = hidden / temperature, bias / temperature
        return packing.unpack(softmax_log_likelihood(hidden, table, bias, packing.pack(target_ids)))

    def logits(
        self,
        source_ids: tf.Tensor,
        target_ids: tf.Tensor,
        *,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """Of every token at each place of the targets, [targets, length, vocabulary]."""
        table, bias = self._output_weights(allow_unknown)
        hidden = tf.cast(self._hidden(source_ids, target_ids, training), tf.float32)
        return tf.einsum("btw,vw->btv", hidden, table) + bias

    def sample_ids(
        self,
        source_ids: tf.Tensor,
        sampler: samplers.Sampler,
        keys: tf.Tensor,
        *,
        prefixes: tf.Tensor | None = None,
        max_length: int | None = None,
    ) -> samplers.Hypotheses:
        """Run `sampler` for each of `keys`. Several consecutive keys may share each source."""
        rows = tf.size(keys)
        predict = next_token_predictor(*self._output_weights(allow_unknown=True))
        prefixes = tf.zeros([rows, 0], tf.int32) if prefixes is None else prefixes

        def step(tokens: tf.Tensor, position: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            decoder_state, prefix = state
            embedded = self.target_embedding(tokens)
            hidden, decoder_state = self.decoder.step(embedded, position, decoder_state)
            return predict(hidden, prefix[:, position : position + 1]), (decoder_state, prefix)

        state = self.decoder.initial_state(rows, **self._memory(source_ids, rows, False))
        return sampler.sample(step, (state, prefixes), keys, max_length or self.max_length)

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        """The logits [batch, length, vocabulary] of each target token, from padded ids."""
        return self.logits(*inputs, training=training)

    # Training.

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(weight_decay=0.1)

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        targets = batch["target_ids"]
        log_probs = self.token_log_probs(source_ids_of(batch), targets, training=training)
        tokens = tf.math.count_nonzero(targets, dtype=tf.float32)
        loss = -tf.reduce_sum(log_probs) / tokens
        for tracker in (self._loss_tracker, self.perplexity):
            tracker.update_state(loss, sample_weight=tokens)
        return loss + tf.add_n([0.0, *self.losses])

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        return {name: value for name, value in logs.items() if name != self.accuracy.name}

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Adds `accuracy`: how often the likeliest next token is the right one."""
        targets = batch["target_ids"]
        likeliest = tf.argmax(self.logits(source_ids_of(batch), targets), 2, tf.int32)
        is_right = tf.boolean_mask(tf.equal(likeliest, targets), targets > PADDING_ID)
        self.accuracy.update_state(tf.cast(is_right, tf.float32))
        return super().test_step(batch)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "architecture": self.architecture,
            "width": self.decoder.width,
            "heads": self.decoder.heads,
            "dropout": self.decoder.dropout_rate,
            "max_length": self.max_length,
        }

    def _log_probs(self, corpus: Corpus) -> np.ndarray:
        totals = np.zeros(len(corpus[0]))
        if corpus[0]:
            batches = Batches(self.encode_corpus(corpus), batch_tokens=self.default_batch_tokens)
            for rows in batches.rows():
                batch = batches.take(rows)
                log_probs = self._score(source_ids_of(batch), batch["target_ids"])
                totals[rows] = log_probs.numpy().sum(axis=1, dtype=np.float64)
        return totals

    def _memory(self, source_ids: tf.Tensor, rows: tf.Tensor, training: bool) -> dict[str, Any]:
        source_of_row = tf.range(rows) // (rows // tf.shape(source_ids)[0])
        encoded = self.encode(source_ids, training=training)
        return samplers.sampler.select_rows(encoded, source_of_row)

    def _hidden(self, source_ids: tf.Tensor, target_ids: tf.Tensor, training: bool) -> tf.Tensor:
        previous = tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        return self.decoder(
            self.target_embedding(previous),
            inputs_mask=tf.not_equal(target_ids, PADDING_ID),
            training=training,
            **self._memory(source_ids, tf.shape(target_ids)[0], training),
        )

    def _output_weights(self, allow_unknown: bool) -> tuple[tf.Tensor, tf.Tensor]:
        hidden_ids = (PADDING_ID, START_ID) if allow_unknown else (PADDING_ID, START_ID, UNKNOWN_ID)
        is_hidden = np.isin(np.arange(self.target_tokenizer.vocabulary_size), hidden_ids)
        bias = tf.convert_to_tensor(self.output_bias) + tf.constant(is_hidden * MASKED, tf.float32)
        return tf.convert_to_tensor(self.target_embedding.table), bias


class _Perplexity(keras.metrics.Mean):
    def result(self) -> tf.Tensor:
        return tf.exp(super().result())


def source_ids_of(batch: Batch) -> tf.Tensor:
    """A batch's source ids, with no columns for a model that reads none."""
    return batch["source_ids"] if "source_ids" in batch else batch["target_ids"][:, :0]


def check_tokenizer(tokenizer: Tokenizer) -> Tokenizer:
    if not isinstance(tokenizer, Tokenizer):
        raise InputError(
            f"expected a tokenizer, such as WordTokenizer.from_texts(texts), "
            f"not {type(tokenizer).__name__}"
        )
    return tokenizer
