"""What `Seq2Seq` and `LanguageModel` share: a decoder that writes text one token at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers, samplers
from tfseqgen.engine import replicas
from tfseqgen.engine.inputs import Corpus
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.generation.export import export_generator
from tfseqgen.generation.generate_function import Generation, Writers
from tfseqgen.generation.output import Encoded, Output
from tfseqgen.networks.architectures import ARCHITECTURES, make_decoder
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.ops.graphs import compiled
from tfseqgen.ops.rows import select_rows
from tfseqgen.ops.softmax import MASKED
from tfseqgen.storage import PathLike
from tfseqgen.text import PADDING_ID, START_ID, UNKNOWN_ID, Tokenizer
from tfseqgen.text.batching import Batch, Batches, Column, addressed
from tfseqgen.text.texts import Texts, as_sequence
from tfseqgen.text.tokenizer import check_tokenizer

MAX_LENGTH, MAX_VOCABULARY = 4096, 250_000


class Generator(TextModel):
    """P(output | input), as a product over the output's tokens and its end token.

    An output that fills `max_length` ends there for certain, so the probabilities of all outputs
    sum to one. This is the base of `Seq2Seq` and `LanguageModel`, and is not made directly.
    """

    default_sampler: samplers.Sampler = samplers.Greedy()
    domains: tuple[str, ...] = ()
    copies = False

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
        if (size := tokenizer.vocabulary_size) > MAX_VOCABULARY:
            raise InputError(
                f"a vocabulary of {size:,} is past a generator's limit of {MAX_VOCABULARY:,}: "
                "lower max_size (--max-size), or use subwords"
            )
        self.architecture = require_choice("architecture", architecture, ARCHITECTURES)
        self.max_length = max_length
        self.target_embedding = TokenEmbedding(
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
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> list[str]:
        """One output for each input, in order. The unknown token is never written.

        `to` names the domain to write, by default the last of a model that has `domains`.
        `max_length` limits the outputs, in tokens, to less than the model's own limit.
        """
        found = self.iter_generate(inputs, to=to, sampler=sampler, max_length=max_length)
        return [best.text for best, *_ in found]

    def generate_scored(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> list[list[Generation]]:
        """For each input, its outputs with their log-probabilities: one, or a beam's `n_best`."""
        return list(self.iter_generate(inputs, to=to, sampler=sampler, max_length=max_length))

    def iter_generate(
        self,
        inputs: Texts,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> Iterator[list[Generation]]:
        """`generate_scored`, one result at a time, so that a corpus is never all in memory.

        It first reads and checks all the inputs, to a temporary file unless they are in memory
        already. Results are then made a few thousand at a time, by the weights of that moment.
        """
        writer = self._writers.get(sampler, max_length)
        return writer.write(self._as_inputs(inputs), self.domain_index(to))

    log_prob: Callable[..., np.ndarray]  # Of pairs or of texts, as the subclass defines it.

    def predict(self, x: Texts, *_: Any, **__: Any) -> np.ndarray:
        """`generate` under Keras's name."""
        return np.array(self.generate(x), object)

    def export(
        self,
        filepath: PathLike,
        *,
        to: str | None = None,
        sampler: samplers.Sampler | None = None,
        max_length: int | None = None,
    ) -> None:
        """Write a SavedModel that needs only TensorFlow and answers as `generate` does.

        Its `serving_default(text=)` takes strings [batch] and gives `text` and `log_prob`.
        That one writes the domain `to`, and each domain also has a signature `to_NAME`.
        """
        export_generator(self._writers.get(sampler, max_length), self.domain_index(to), filepath)

    def frozen_copy(self) -> Self:
        """The model as it is now, which further training leaves alone."""
        copy = type(self).from_config({**self.get_config(), "name": "reference"})
        copy.set_weights(self.get_weights())
        copy.trainable = False
        return copy

    # Ids. With domains, each row of `source_ids` begins with the one to write: see `addressed`.

    def domain_index(self, name: str | None) -> int:
        if name is None:
            return max(len(self.domains) - 1, 0)
        if not self.domains:
            raise InputError(f"this model has no domains, so it cannot be told to write {name!r}")
        return self.domains.index(require_choice("the domain", name, self.domains))

    def encode(self, source_ids: tf.Tensor, *, training: bool = False) -> Encoded:
        """What is read of the sources: `memory`, `memory_mask` and more, or nothing."""
        return {}

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """The source ids, the ids that the outputs must begin with, and the inputs' lengths."""
        raise NotImplementedError

    def write_outputs(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The output text for each input text, given its prefix and the sampled ids."""
        return self.target_tokenizer.decode_tensor(ids, sources=texts if self.copies else None)

    def tokenizers(self) -> list[Tokenizer]:
        """The source's, if it reads one, and the target's."""
        return [self.target_tokenizer]

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        return Column.encode(name, texts, self.target_tokenizer, self.max_length)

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
        hidden, encoded = self._decode(source_ids, target_ids, training)
        return self._output(allow_unknown).log_probs(hidden, encoded, target_ids, temperature)

    def logits(
        self,
        source_ids: tf.Tensor,
        target_ids: tf.Tensor,
        *,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """Of every token at each place of the targets, [targets, length, vocabulary]."""
        return self._output(allow_unknown).logits(*self._decode(source_ids, target_ids, training))

    def sample_ids(
        self,
        source_ids: tf.Tensor,
        sampler: samplers.Sampler,
        keys: tf.Tensor,
        *,
        prefixes: tf.Tensor | None = None,
        max_length: tf.Tensor | int | None = None,
    ) -> samplers.Hypotheses:
        """Run `sampler` for each of `keys`. Several consecutive keys may share each source."""
        rows = tf.size(keys)
        predict = self._output(allow_unknown=True).predictor()
        prefixes = tf.zeros([rows, 0], tf.int32) if prefixes is None else prefixes

        def step(tokens: tf.Tensor, position: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            decoder_state, encoded, prefix = state
            embedded = self._embed_outputs(tokens, encoded)
            hidden, decoder_state = self.decoder.step(embedded, position, decoder_state)
            log_probs = predict(hidden, encoded, prefix[:, position : position + 1])
            return log_probs, (decoder_state, encoded, prefix)

        memory, encoded = self._encode_for(rows, source_ids, training=False)
        state = (self.decoder.initial_state(rows, **memory), encoded, prefixes)
        limit = self.max_length if max_length is None else max_length
        return sampler.sample(step, state, keys, limit)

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
        return (loss + tf.add_n([0.0, *self.losses])) * replicas.share(tokens)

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

    def _as_inputs(self, inputs: Texts) -> Sequence[str]:
        return as_sequence(inputs, "inputs")

    def _log_probs(self, corpus: Corpus) -> np.ndarray:
        totals = np.zeros(len(corpus[0]))
        if corpus[0]:
            batches = Batches(self.encode_corpus(corpus), batch_tokens=self.default_batch_tokens)
            for rows in batches.plan():
                batch = batches.take(rows)
                ids = source_ids_of(batch), batch["target_ids"]
                log_probs = self._score(*map(tf.convert_to_tensor, ids))
                totals[rows] = log_probs.numpy().sum(axis=1, dtype=np.float64)
        return totals

    def _encode_for(self, rows: tf.Tensor, source_ids: tf.Tensor, training: bool) -> tuple:
        """What `encode` gives, for each of `rows` outputs: the decoder's part, and the rest."""
        source_of_row = tf.range(rows) // (rows // tf.shape(source_ids)[0])
        encoded = select_rows(self.encode(source_ids, training=training), source_of_row)
        memory = {name: encoded.pop(name) for name in ("memory", "memory_mask") if name in encoded}
        return memory, encoded

    def _decode(
        self, source_ids: tf.Tensor, target_ids: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, Encoded]:
        memory, encoded = self._encode_for(tf.shape(target_ids)[0], source_ids, training)
        previous = tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        mask = tf.not_equal(target_ids, PADDING_ID)
        embedded = self._embed_outputs(previous, encoded)
        hidden = self.decoder(embedded, inputs_mask=mask, training=training, **memory)
        return tf.cast(hidden, tf.float32), encoded

    def _embed_outputs(self, ids: tf.Tensor, encoded: Encoded) -> tf.Tensor:
        return self.target_embedding(ids)

    def _output(self, allow_unknown: bool) -> Output:
        hidden_ids = (PADDING_ID, START_ID) if allow_unknown else (PADDING_ID, START_ID, UNKNOWN_ID)
        is_hidden = np.isin(np.arange(self.target_tokenizer.vocabulary_size), hidden_ids)
        bias = tf.convert_to_tensor(self.output_bias) + tf.constant(is_hidden * MASKED, tf.float32)
        return Output(tf.convert_to_tensor(self.target_embedding.table), bias)


class _Perplexity(keras.metrics.Mean):
    def result(self) -> tf.Tensor:
        return tf.exp(super().result())


def source_ids_of(batch: Batch) -> tf.Tensor:
    """A batch's source ids as its model takes them, with no columns for one that reads none."""
    if "domain" in batch:
        return addressed(batch["source_ids"], batch["domain"])
    return batch["source_ids"] if "source_ids" in batch else batch["target_ids"][:, :0]
