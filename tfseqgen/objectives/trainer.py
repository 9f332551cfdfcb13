import collections
import dataclasses
import functools
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch, Columns, Strings
from tfseqgen.data.cells import is_frame
from tfseqgen.data.conversations import Conversations, holds_conversations
from tfseqgen.data.examples import Examples, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.data.ratings import holds_ratings
from tfseqgen.data.tables.examples import read_table
from tfseqgen.engine import keras_hooks, replicas, workers
from tfseqgen.engine.feed import Shards
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.stepper import ReplicaMap
from tfseqgen.engine.text_model import BatchLoss, FitOptions, TextModel, add_counter
from tfseqgen.errors import InputError, StopTraining, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.pretrained_generator import PretrainedGenerator
from tfseqgen.objectives import two_corpora
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.python_reward import sample_texts
from tfseqgen.objectives.rollout_objective import RolloutObjective
from tfseqgen.ops.keys import mix_keys
from tfseqgen.storage import PathLike

_PRETRAINED_SAMPLES = 32  # In a step.

# For each objective, its rollouts that a Python reward scores, by name.
Drawn = list[dict[str, dict[str, Any]]]


class _PreparedStep(NamedTuple):
    rows: tf.Tensor
    by_objective: list[Prepared]


@dataclasses.dataclass
class _ScoredShards:
    """A batch's micro-batches with their samples and rewards, for its further updates."""

    used: list[Shards] = dataclasses.field(default_factory=list)
    waiting: list[Shards] = dataclasses.field(default_factory=list)
    has_failed: bool = False

    def take(self) -> Shards:
        self.used.append(self.waiting.pop(0))
        return self.used[-1]

    def rewind(self) -> bool:
        """Returns whether there is anything to learn from again."""
        self.used, self.waiting = [], self.used
        return bool(self.waiting) and not self.has_failed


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

    Attributes:
        reference: a frozen copy of the model as the trainer found it, if an objective needs one.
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
            if isinstance(objective, type):
                raise InputError(f"pass an objective and not its class: {objective.__name__}(...)")
            if not isinstance(objective, Objective):
                raise InputError(f"{objective!r} is no objective; a reward goes in Reinforce()")
            if objective.is_attached:
                raise InputError(f"this {type(objective).__name__} belongs to another Trainer")
            model.domain_index(objective.to)
        updates = {each.updates for each in objectives if isinstance(each, RolloutObjective)}
        if len(updates) > 1:
            raise InputError("objectives that sample must take the same number of updates on each")
        self._updates = max(updates, default=1)
        self._scored = _ScoredShards()
        if isinstance(model, PretrainedGenerator):
            self.default_batch_size = _inputs_of_a_pretrained_batch(objectives)
        reference = None
        for objective in objectives:
            if objective.needs_reference:
                reference = reference or model.frozen_copy()
                objective.reference = reference
            objective.attach(model)
            objective.is_attached = True
        self.mixes_lengths = any(objective.needs_mixed_lengths for objective in objectives)
        # In this order, Keras stores the reference under the first objective that holds it.
        self.model = model
        self.objectives = list(objectives)
        self.reference = reference
        if seed is None:
            seed = random.getrandbits(31)
        self.seed = require_count("seed", seed, minimum=0)
        self.steps = add_counter(self, "steps")
        _number_repeated_names(self._objective_metrics())
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        loss = [keras_hooks.loss_tracker(self)] if self.compiled else []
        return loss + self._objective_metrics()

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        own = [weight for objective in self.objectives for weight in objective.weights_to_train]
        return self.model.trainable_weights + own

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """As a model's `fit`. It also takes one list of `ratings.Choice`, whose prompts are then
        the sources and whose chosen replies are the targets. Or it takes two corpora with no
        pairs, as `{domain: texts}`: an epoch is then a pass over the larger."""
        history = super().fit(x, y, **settings)
        for objective in self.objectives:
            objective.after_fit()
        return history

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.model.backbone.default_optimizer("fine_tuning")

    # Examples.

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if y is None and is_frame(x):
            x = read_table(x)
        elif y is None and isinstance(x, Mapping):
            x = TwoCorpora(x)
        elif y is None and holds_ratings(x):
            x = Preferences(x)
        elif holds_conversations(x):
            x, y = self.model.read_examples(x, y), None
        if isinstance(x, Conversations):
            x = self.model.split_into_turns(x)
        examples = as_examples(x, y, single=Prompts if self.model.is_conditional else PlainTexts)
        if isinstance(examples, TwoCorpora):
            return two_corpora.in_domain_order(examples, self.model)
        return examples

    def encode_examples(self, examples: Examples) -> Columns:
        for objective in self.objectives:
            objective.check_examples(examples)
        if isinstance(examples, TwoCorpora):
            by_length = not self.mixes_lengths
            return two_corpora.encode_corpora(examples, self.model, by_length=by_length)
        columns = self.model.encode_examples(examples)
        has_reward = any(getattr(each, "python_reward", None) for each in self.objectives)
        if has_reward and examples.records is not None:
            return {**columns, "record": Strings(examples.records)}
        return columns

    def before_training(self, examples: Examples, batches: Any) -> None:
        self.model.before_training(examples, batches)
        for objective in self.objectives:
            for layer in keras_hooks.sublayers(objective):
                if isinstance(layer, type(self.model)) and layer.name == "reference":
                    layer.before_training(examples, batches)  # A copy reads what the model does.
            if isinstance(examples, TwoCorpora):
                objective.read_corpora(list(batches.columns.values()))

    # A step. A Python reward runs between two graphs: inside one, it would hold a thread that its
    # own TensorFlow ops may need, and its exceptions would be wrapped.

    def run_batch(self, shards: Shards, *, training: bool) -> dict[str, float]:
        """All the updates on one rollout, so that no checkpoint falls between them."""
        self._scored = _ScoredShards()
        for _ in range(self._updates if training else 1):
            logs = super().run_batch(shards, training=training)
            if not self._scored.rewind():
                break
        self._scored = _ScoredShards()
        return logs

    def run_step(self, shards: Shards, *, training: bool) -> dict[str, float]:
        error: BaseException | None = None
        if self._scored.waiting:
            shards = self._scored.take()
        elif any(map(_is_scored_between_graphs, self.objectives)):
            drawn = (self._train_draw if training else self._test_draw)(shards)
            try:
                shards = self._with_scores(shards, drawn, training=training)
            except BaseException as raised:  # The other workers must hear of it first.
                error = raised
            if workers.any_of(self.distribute_strategy, error is not None):
                self._scored.has_failed = True
                self._handle(error)
                return {name: float(value) for name, value in self.get_metrics_result().items()}
            self._scored.used.append(shards)
        logs = super().run_step(shards, training=training)
        errors = [objective.take_error() for objective in self.objectives]
        for error in filter(None, errors):
            if training:
                self.skipped_steps.assign(self.skipped_steps - 1)  # The error says it better.
            self._handle(error)
        return logs

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        prepared = self._prepare(batch, training=True)
        self.steps.value.assign_add(1)
        return super().train_step(prepared)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        return super().test_step(self._prepare(batch, training=False))

    def batch_loss(self, batch: Any, *, training: bool) -> BatchLoss:
        losses = [
            objective.weight * objective.checked_loss(self.model, prepared, training=training)
            for objective, prepared in zip(self.objectives, batch.by_objective, strict=True)
        ]
        return BatchLoss(tf.add_n(losses), batch.rows)

    def penalties(self) -> list[tf.Tensor]:
        trained = [objective for objective in self.objectives if objective.weights_to_train]
        return self.model.losses + [penalty for each in trained for penalty in each.losses]

    # Files.

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        for objective in self.objectives:
            objective.warn_of_unsaved_arguments()
        super().save(filepath, overwrite, **kwargs)

    def frozen_weights(self) -> list[keras.Variable]:
        frozen = super().frozen_weights()
        for objective in self.objectives:
            if isinstance(objective, RolloutObjective):
                frozen += [x for model in objective.reward_models for x in model.trainable_weights]
        return frozen

    def is_auxiliary(self, path: str) -> bool:
        return not path.startswith("model/")

    def variables_by_position(self) -> list[keras.Variable]:
        # Format 1 has a reference of its own for each objective that needs one.
        repeated = {id(each) for each in self.reference.variables} if self.reference else set()
        variables, seen = keras_hooks.own_variables(self), set()
        layers: list[keras.layers.Layer] = [self.model, *self.objectives]
        for layer in layers:
            variables += [each for each in layer.variables if id(each) not in seen]
            seen |= {id(each) for each in layer.variables} - repeated
        variables += [*self.optimizer.variables, *self.metrics_variables]
        for objective in self.objectives:
            if hasattr(objective, "optimizer"):
                variables += objective.optimizer.variables
        return variables

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        return {
            **super().get_config(),
            "model": serialize(self.model),
            "objectives": [serialize(objective) for objective in self.objectives],
            "seed": self.seed,
        }

    def _reset_graphs(self) -> None:
        super()._reset_graphs()
        self._train_draw = ReplicaMap(self, functools.partial(self._draw, training=True))
        self._test_draw = ReplicaMap(self, functools.partial(self._draw, training=False))

    def _draw(self, batch: Batch, *, training: bool) -> Drawn:
        """The ids and texts of the samples that Python rewards are to score."""
        keys = self._keys(batch, training)
        drawn: Drawn = [{} for _ in self.objectives]
        for index, objective in enumerate(self.objectives):
            if not _is_scored_between_graphs(objective):
                continue
            directed = self._directed(batch, objective.to)
            for name, sampling in objective.samplings(training=training).items():
                ids = sampling.draw(self.model, self.model.condition(directed), keys[index])
                texts = sample_texts(self.model, directed, ids, sampling.num_samples)
                unscored = {"ids": ids, "scores": tf.zeros(tf.shape(ids)[:1])}
                rollout = objective.rollout(self.model, directed, sampling, keys[index], unscored)
                recorded = objective.record(self.model, rollout)
                drawn[index][name] = {"ids": ids, "texts": texts, "recorded": recorded}
        return drawn

    def _with_scores(self, shards: Shards, drawn: dict[int, Drawn], *, training: bool) -> Shards:
        for replica, by_objective in drawn.items():
            for objective, rollouts in zip(self.objectives, by_objective, strict=True):
                for rollout in rollouts.values():
                    texts = rollout.pop("texts")
                    if replica < shards.used:
                        rollout["scores"] = objective.python_reward.score(texts)
                        if training:
                            objective.see_scores(rollout["scores"])
                    else:
                        rollout["scores"] = np.zeros(len(rollout["ids"]), np.float32)
        # For other workers' parts, which this one never reads.
        stand_in = next(iter(drawn.values()))
        parts = [
            {**part, "drawn": drawn.get(replica, stand_in)}
            for replica, part in enumerate(shards.parts)
        ]
        return dataclasses.replace(shards, parts=parts)

    def _handle(self, error: BaseException | None) -> None:
        if isinstance(error, StopTraining):
            self.stop_training = True
            self.stop_evaluating = True
        elif error is not None:
            raise error

    def _keys(self, batch: Batch, training: bool) -> tf.Tensor:
        """One for each objective, to seed its noise."""
        if training:
            moment = self.steps.value + 1
        else:  # The noise follows the batch, not the step, so that two evaluations compare.
            texts = next(column for column in batch.values() if column.dtype == tf.string)
            moment = replicas.total(tf.reduce_sum(tf.strings.to_hash_bucket_fast(texts, 2**31)))
        return mix_keys(tf.range(len(self.objectives)), moment, self.seed)

    def _prepare(self, batch: Batch, *, training: bool) -> Any:
        drawn = batch.pop("drawn", [{}] * len(self.objectives))
        keys = self._keys(batch, training)
        prepared = []
        for index, objective in enumerate(self.objectives):
            own, key = self._directed(batch, objective.to), keys[index]
            if _takes_rollouts(objective):
                rollouts = {
                    name: objective.rollout(self.model, own, sampling, key, drawn[index].get(name))
                    for name, sampling in objective.samplings(training=training).items()
                }
                own = own.replace(**rollouts)
            prepared.append(objective.prepare(self.model, own, key, training=training))
        return _PreparedStep(rows=tf.shape(next(iter(batch.values())))[0], by_objective=prepared)

    def _directed(self, batch: Batch, to: str | None) -> Batch:
        domain = self.model.domain_index(to)
        if batch.kind is TwoCorpora:
            return two_corpora.directed(batch, [0, 1] if to is None else [domain])
        if to is None:
            return batch
        return batch.replace(domain=tf.fill(tf.shape(batch["domain"]), domain))

    def _objective_metrics(self) -> list[keras.metrics.Metric]:
        return [metric for each in self.objectives for metric in keras_hooks.own_metrics(each)]


def _inputs_of_a_pretrained_batch(objectives: Sequence[Objective]) -> int | None:
    """Its samples are what costs, so by tokens of input, short prompts would leave few steps."""
    counts = [each.num_samples for each in objectives if isinstance(each, RolloutObjective)]
    return math.ceil(_PRETRAINED_SAMPLES / max(counts)) if counts else None


def _takes_rollouts(objective: Objective) -> bool:
    """One with a `prepare` of its own may change the batch there, and so must draw after that."""
    return type(objective).prepare is RolloutObjective.prepare


def _is_scored_between_graphs(objective: Objective) -> bool:
    return _takes_rollouts(objective) and objective.python_reward is not None


def _number_repeated_names(metrics: list[keras.metrics.Metric]) -> None:
    seen: collections.Counter[str] = collections.Counter()
    for metric in metrics:
        seen[metric.name] += 1
        if seen[metric.name] > 1:
            metric.name = f"{metric.name}_{seen[metric.name]}"
