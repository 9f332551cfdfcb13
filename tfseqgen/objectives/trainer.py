import collections
import dataclasses
import random
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.engine import replicas
from tfseqgen.engine.inputs import Corpus
from tfseqgen.engine.text_model import TextModel, add_counter
from tfseqgen.errors import InputError, StopTraining, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.objectives import Objective, unpaired
from tfseqgen.ops.keys import mix_keys
from tfseqgen.text.batching import Arrays, Batch, Columns
from tfseqgen.text.ratings import Choice, as_ratings, check_informative, holds_ratings


@keras.saving.register_keras_serializable(package="tfseqgen")
class Trainer(TextModel):
    """Improves a model in place, by the weighted sum of its objectives' losses.

    >>> from tfseqgen import models, objectives, rewards, text
    >>> model = models.LanguageModel(text.WordTokenizer(["ha"]), width=16, depth=1, max_length=8)
    >>> trainer = Trainer(model, [objectives.Reinforce(rewards.Length(3))])
    >>> trainer.compile()
    >>> sorted(trainer.fit(["ha"] * 8, verbose=0).history)
    ['entropy', 'kl', 'length', 'loss', 'reward']

    Args:
        model: a `Seq2Seq` or a `LanguageModel`.
        objectives: one or more. If two log the same name, the second's gets `_2`.
        seed: for the samples. By default it follows `keras.utils.set_random_seed`.
    """

    default_batch_tokens = 400

    def __init__(
        self,
        model: Generator,
        objectives: Sequence[Objective],
        *,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not isinstance(model, Generator):
            raise InputError(f"a Trainer needs a Seq2Seq or a LanguageModel, not {model!r}")
        if model.distribute_strategy is not self.distribute_strategy:
            raise InputError("make the model and the Trainer in the scope of the same strategy")
        if not isinstance(objectives, Sequence) or not objectives:
            raise InputError("objectives must be a list of one or more objectives")
        for objective in objectives:
            if not isinstance(objective, Objective):
                raise InputError(f"{objective!r} is no objective; a reward goes in Reinforce()")
            if objective.is_attached:
                raise InputError(f"this {type(objective).__name__} belongs to another Trainer")
            model.domain_index(objective.to)
        for objective in objectives:
            objective.attach(model)
            objective.is_attached = True
        self.mixes_lengths = any(objective.needs_mixed_lengths for objective in objectives)
        self.model = model
        self.objectives = list(objectives)
        self.seed = (
            random.getrandbits(31) if seed is None else require_count("seed", seed, minimum=0)
        )
        self.steps = add_counter(self, "steps")
        _number_repeated_names(self._objective_metrics())
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return ([self._loss_tracker] if self.compiled else []) + self._objective_metrics()

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        own = [weight for objective in self.objectives for weight in objective.weights_to_train]
        return self.model.trainable_weights + own

    def fit(self, x: Any = None, y: Any = None, **settings: Any) -> keras.callbacks.History:
        """As a model's `fit`. It also takes one list of `ratings.Choice`, whose prompts are then
        the sources and whose chosen replies are the targets. Or it takes two corpora with no
        pairs, as `{domain: texts}`: an epoch is then a pass over the larger."""
        if isinstance(x, Mapping) and settings.get("validation_split"):
            raise InputError("with two corpora, give validation_data={domain: texts}")
        history = super().fit(x, y, **settings)
        for objective in self.objectives:
            objective.after_fit()
        return history

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        if y is None and isinstance(x, Mapping):
            return unpaired.read_corpora(x, self.model)
        if y is not None or not holds_ratings(x):
            return super().read_corpus(x, y)
        ratings = as_ratings(x)
        choices = [rating for rating in ratings if isinstance(rating, Choice)]
        if len(choices) < len(ratings):
            raise InputError("a Trainer learns from choices; for scores, fit a RewardModel")
        check_informative(ratings)
        prompts, chosen, rejected = map(list, zip(*map(dataclasses.astuple, choices), strict=True))
        if isinstance(self.model, LanguageModel):
            return chosen, None, rejected
        return prompts, chosen, rejected

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(1e-3)

    def make_batches(self, corpus: Corpus, *sizes: Any, training: bool = False) -> Any:
        batches: Any = super().make_batches(corpus, *sizes, training=training)
        if training and isinstance(corpus, unpaired.Corpora):
            for objective in self.objectives:
                objective.read_corpora([*batches.columns.values()])
        return batches

    def encode_corpus(self, corpus: Corpus) -> Columns:
        is_unpaired = isinstance(corpus, unpaired.Corpora)
        for objective in self.objectives:
            name = type(objective).__name__
            if objective.needs_choices and len(corpus) < 3:
                raise InputError(f"{name} needs a list of ratings.Choice")
            if objective.needs_pairs and is_unpaired:
                raise InputError(f"{name} needs pairs, and two corpora have none")
            if objective.needs_corpora and not is_unpaired:
                raise InputError(f"{name} needs two corpora, as {{domain: texts}}")
            if objective.needs_targets and corpus[1] is None and isinstance(self.model, Seq2Seq):
                raise InputError(f"{name} needs targets as well as sources")
        if isinstance(corpus, unpaired.Corpora):
            return unpaired.encode_corpora(corpus, self.model, by_length=not self.mixes_lengths)
        columns = dict(self.model.encode_corpus(corpus[:2]))
        for rejected in corpus[2:]:
            columns["rejected"] = self.model.encode_targets(rejected, corpus[0], "rejected text")
        return columns

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        prepared = self._prepare(batch, self.steps.value.assign_add(1), training=True)
        with tf.GradientTape() as tape:
            loss = self._total_loss(prepared, _rows(batch), training=True)
        return self._descend(tape, loss)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        # The noise follows the batch, not the step, so that two evaluations compare.
        texts = next(x for x in batch.values() if x.dtype == tf.string)
        moment = replicas.total(tf.reduce_sum(tf.strings.to_hash_bucket_fast(texts, 2**31)))
        self._total_loss(self._prepare(batch, moment, training=False), _rows(batch), training=False)
        return self.get_metrics_result()

    def run_step(self, parts: list[Arrays], *, training: bool) -> dict[str, float]:
        """The step, followed by any error that the user's Python code met inside it."""
        logs = super().run_step(parts, training=training)
        for error in filter(None, [objective.take_error() for objective in self.objectives]):
            self.skipped_steps.assign(self.skipped_steps - 1)  # The error says it better.
            if not isinstance(error, StopTraining):
                raise error
            self.stop_training = self.stop_evaluating = True
        return logs

    def state_variables(self) -> list[keras.Variable]:
        optimizers = [each.optimizer for each in self.objectives if hasattr(each, "optimizer")]
        return [*super().state_variables(), *(x for each in optimizers for x in each.variables)]

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            **super().get_config(),
            "model": serialize(self.model),
            "objectives": [serialize(objective) for objective in self.objectives],
            "seed": self.seed,
        }

    def _prepare(self, batch: Batch, moment: tf.Tensor, *, training: bool) -> list[Batch]:
        keys = mix_keys(tf.range(len(self.objectives)), moment, self.seed)
        return [
            each.prepare(self.model, self._directed(batch, each.to), keys[index], training=training)
            for index, each in enumerate(self.objectives)
        ]

    def _directed(self, batch: Batch, to: str | None) -> Batch:
        domain = self.model.domain_index(to)
        if unpaired.is_unpaired(batch):
            return unpaired.directed(batch, [0, 1] if to is None else [domain])
        if to is None:
            return batch
        return {**batch, "domain": tf.fill(tf.shape(batch["domain"]), domain)}

    def _total_loss(self, prepared: list[Batch], rows: tf.Tensor, *, training: bool) -> tf.Tensor:
        loss = tf.add_n(
            [
                objective.weight * objective.loss(self.model, batch, training=training)
                for objective, batch in zip(self.objectives, prepared, strict=True)
            ]
        )
        self._loss_tracker.update_state(loss, sample_weight=rows)
        return loss * replicas.share(rows)

    def _objective_metrics(self) -> list[keras.metrics.Metric]:
        return [metric for objective in self.objectives for metric in objective._metrics]


def _rows(batch: Batch) -> tf.Tensor:
    return tf.shape(next(iter(batch.values())))[0]


def _number_repeated_names(metrics: list[keras.metrics.Metric]) -> None:
    seen: collections.Counter[str] = collections.Counter()
    for metric in metrics:
        seen[metric.name] += 1
        if seen[metric.name] > 1:
            metric.name = f"{metric.name}_{seen[metric.name]}"
