"""A generator's own `fit` and `evaluate`: training by maximum likelihood."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch, BatchSource, Columns
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.engine.logs import Perplexity, mean_log
from tfseqgen.engine.schedule import WARM_UP_STEPS
from tfseqgen.engine.text_model import BatchLoss
from tfseqgen.errors import DivergenceError, InputError
from tfseqgen.generation.adaptation import Adaptation
from tfseqgen.generation.lengths import Limits
from tfseqgen.migrations.configs import upgrade_compile_config
from tfseqgen.ops import device
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.storage import PathLike

_PROBED_BATCHES = 4
# How far a loss may lie past that of a uniform guess, in nats per token.
_MARGIN = 1.0
_WIDE_MARGIN = 20.0  # A trained model may be sure of other texts, and a new one may start far off.


class LikelihoodTraining(Adaptation):
    """The part of `Generator` that learns from targets."""

    learned_sources: LearnedSources

    def __init__(self, *parts: Any, **kwargs: Any) -> None:
        super().__init__(*parts, **kwargs)
        self.perplexity = Perplexity()
        self.accuracy = mean_log("accuracy", higher_is_better=True)
        # The default optimizer's peak rate and the corpus that it was chosen for.
        self._default_rate: tuple[float, str | None] | None = None

    @property
    def default_batch_tokens(self) -> int:  # type: ignore[override]
        defaults = self.backbone.training_defaults
        if defaults.gpu_batch_tokens and device.has_gpu():
            return defaults.gpu_batch_tokens
        return defaults.batch_tokens

    def forget_graphs(self) -> None:
        @without_gradients()
        def score(arrays: dict[str, tf.Tensor]) -> tf.Tensor:
            return self._batch_log_probs(Batch(arrays, Examples))

        self._score = AnyShape(score)

    def compile(
        self, optimizer: Any = None, *, learning_rate: float | None = None, **kwargs: Any
    ) -> None:
        """Choose the optimizer: by default the backbone's, whose rate warms up and decays in `fit`.

        Its peak is lower for a model that has been trained, unless `learning_rate` sets it. An
        optimizer that you pass is used as it is. `micro_batches` splits each batch into that many
        parts, and accumulates their gradients: the same step, in less memory.
        """
        super().compile(optimizer, learning_rate=learning_rate, **kwargs)
        is_default = optimizer is None and learning_rate is None
        self._default_rate = (self._peak_rate(), None) if is_default else None

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        optimizer = self.backbone.default_optimizer("likelihood")
        optimizer.learning_rate = self.backbone.likelihood_rate()
        return optimizer

    def prepare_fit(self, examples: Examples, verbose: int | str) -> Examples:
        self._learnable(examples)  # Refuses others before the model changes.
        if isinstance(examples, Prompts):  # To a decoder-only checkpoint, those are plain texts.
            examples = PlainTexts(examples.sources)
        self.adapt(examples, verbose=verbose)
        examples = self.within_limits(examples)
        self.learned_sources = self.learned_sources.with_sources(examples.groups)
        return self.preprocessor.augmented(examples)

    def prepare_validation(self, examples: Examples) -> Examples:
        examples = self._learnable(examples)
        self.make_room(examples)
        return self.within_limits(examples)

    def plan_rate(self) -> None:
        """Leave the user's rate alone, and that of a further `fit` on the same corpus."""
        if self._default_rate is None:
            return
        rate, corpus = self._default_rate
        if rate == self._peak_rate() and (corpus is None or corpus != self.corpus):
            self.optimizer.learning_rate = self.backbone.likelihood_rate()
            self._default_rate = (self._peak_rate(), self.corpus)

    def make_batches(
        self, examples: Examples, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> BatchSource:
        examples = self._learnable(examples)
        return super().make_batches(examples, batch_tokens, batch_size, training=training)

    def encode_for_training(self, examples: Examples) -> Columns:
        preprocessor: Any = self.preprocessor
        if isinstance(examples, Conversations):  # A pass must also fit in memory.
            total = Limits.of(preprocessor, self.backbone).total
            return preprocessor.encode_conversations(examples, total)[0]
        return preprocessor.encode_for_training(examples)

    def before_training(self, examples: Examples, batches: BatchSource) -> None:
        self.preprocessor.note_training(examples)

    def check_fit(self, batches: BatchSource) -> None:
        """Raise `DivergenceError` if the model is worse than a guess on a sample of the batches."""
        plan = batches.plan()
        plan = plan[len(plan) // (2 * _PROBED_BATCHES) :: -(-len(plan) // _PROBED_BATCHES)]
        rows_each = max(self.backbone.training_defaults.probes // len(plan), 1)
        nats = tokens = 0.0
        for rows in plan:  # Op by op, which for a few batches is quicker than tracing.
            arrays = batches.take(rows[:rows_each])
            batch = Batch({name: tf.constant(x) for name, x in arrays.items()}, batches.kind)
            nats -= float(tf.reduce_sum(self._batch_log_probs(batch)))
            tokens += np.count_nonzero(learned_ids(batch))
        loss, guess = nats / max(tokens, 1), math.log(self.target_tokenizer.vocabulary_size)
        has_warmed_up = int(self.optimizer.iterations.numpy()) >= WARM_UP_STEPS
        margin = _MARGIN if has_warmed_up and not self.backbone.is_trained else _WIDE_MARGIN
        if not abs(loss) <= guess + margin:
            raise DivergenceError(
                f"training diverged: the loss is {loss:.3g} nats per token, and a uniform guess "
                f"has {guess:.3g}. Nothing was saved; lower the learning rate"
            )

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        log_probs = self._batch_log_probs(batch, training=training)
        tokens = tf.math.count_nonzero(learned_ids(batch), dtype=tf.float32)
        loss = -tf.reduce_sum(log_probs) / tokens
        self.perplexity.update_state(loss, sample_weight=tokens)
        return BatchLoss(loss, tokens)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        return {name: value for name, value in logs.items() if name != self.accuracy.name}

    @without_gradients()
    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Add `accuracy` to the logs: how often the likeliest next token is the right one."""
        logits = self.logits(self.condition(batch), batch["target_ids"], allow_unknown=False)
        likeliest = tf.argmax(logits, 2, tf.int32)
        targets = learned_ids(batch)
        is_right = tf.boolean_mask(tf.equal(likeliest, targets), targets > PADDING_ID)
        self.accuracy.update_state(tf.cast(is_right, tf.float32))
        return super().test_step(batch)

    def load_weights(self, filepath: PathLike, *arguments: Any, **settings: Any) -> None:
        try:
            super().load_weights(filepath, *arguments, **settings)
        except ValueError as error:
            if "could not be loaded" not in str(error):  # Keras's words for weights that differ.
                raise
            raise InputError(
                f"{filepath}: does not suit this model. If a `fit` had added words to the one that "
                f"was saved, first add them by `models.grow_vocabulary`. Keras says: {error}"
            ) from error

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and {**config, "default_rate": self._default_rate and [*self._default_rate]}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = upgrade_compile_config(type(self), config)
        super().compile_from_config(config)
        self._default_rate = config["default_rate"] and tuple(config["default_rate"])

    def _peak_rate(self) -> float:
        return float(self.optimizer.learning_rate.numpy())

    def _learnable(self, examples: Examples) -> Examples:
        examples = self.preprocessor.with_targets(examples)
        if not isinstance(examples, Pairs | PlainTexts | Conversations):
            raise InputError(f"a generator learns from {examples.description} only in a Trainer")
        return examples

    def _batch_log_probs(self, batch: Batch, *, training: bool = False) -> tf.Tensor:
        decoded = self._decode(self.condition(batch), batch["target_ids"], training)
        return self.head.log_probs(decoded, learned_ids(batch), temperature=1, allow_unknown=True)


def learned_ids(batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Return the target ids, with padding in place of the turns that are not the assistant's."""
    return batch.get("learned_ids", batch["target_ids"])
