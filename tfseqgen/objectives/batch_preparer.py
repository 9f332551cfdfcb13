"""What a `Trainer`'s objectives compute for one batch, up to their losses."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import TwoCorpora
from tfseqgen.engine import replicas, workers
from tfseqgen.engine.feed import Shards
from tfseqgen.engine.stepper import ReplicaMap
from tfseqgen.errors import StopTraining
from tfseqgen.objectives import two_corpora
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.rollout_objective import Draws, RolloutObjective
from tfseqgen.ops.keys import mix_keys


class PreparedBatch(NamedTuple):
    """A batch's number of rows, and what each objective's `prepare` made of it."""

    rows: tf.Tensor
    by_objective: list[Prepared]


class BatchPreparer:
    """Samples for a batch, scores the samples, and prepares each objective for an update.

    Sampling has a graph of its own, so that a Python reward runs between two graphs. Inside one, it
    would hold a thread that its own TensorFlow ops may need, and its exceptions would be wrapped.
    Samples that Python never sees, and that serve one update, are drawn in that update's graph.
    """

    def __init__(self, trainer: keras.Model) -> None:
        self._trainer = trainer
        self._objectives: Sequence[Objective] = list(trainer.objectives)
        self._sampling_objectives = {
            index: objective
            for index, objective in enumerate(self._objectives)
            if isinstance(objective, RolloutObjective)
        }
        self._has_own_graph = any(
            objective.python_reward is not None or objective.updates > 1
            for objective in self._sampling_objectives.values()
        )
        self._sample_graphs = {
            training: ReplicaMap(trainer, functools.partial(self._sample, training=training))
            for training in (True, False)
        }

    def sample_and_score(self, shards: Shards, *, training: bool) -> Shards:
        """Return the batch with scored samples in each part. No weight changes here.

        Raises what a reward raises, or `StopTraining` if a reward raised on another worker.
        """
        if not self._has_own_graph:
            return shards
        strategy = self._trainer.distribute_strategy
        micro_batches = [group for group, _ in shards.groups(strategy.num_replicas_in_sync)]
        samples = [
            self._sample_graphs[training](_with_number(micro_batch, number))
            for number, micro_batch in enumerate(micro_batches)
        ]
        parts, error = [], None
        try:
            for micro_batch, by_replica in zip(micro_batches, samples, strict=True):
                parts += self._score(micro_batch, by_replica, training=training)
        except BaseException as raised:  # The other workers must hear of it first.
            error = raised
        if workers.any_of(strategy, error is not None):
            raise error or StopTraining()
        return dataclasses.replace(shards, parts=parts)

    def prepare(self, batch: Batch, *, training: bool) -> PreparedBatch:
        """Prepare each objective for an update, on one part from `sample_and_score`."""
        model = self._trainer.model
        draws = batch.pop("draws") if "draws" in batch else self._sample(batch, training=training)
        keys = self._keys(batch, training=training)
        prepared = []
        for index, objective in enumerate(self._objectives):
            directed, key = self._directed(batch, objective.to), keys[index]
            if isinstance(objective, RolloutObjective):
                directed = objective.with_rollouts(
                    model, directed, key, draws[index], training=training
                )
            prepared.append(objective.prepare(model, directed, key, training=training))
        return PreparedBatch(tf.shape(next(iter(batch.values())))[0], prepared)

    def _sample(self, batch: Batch, *, training: bool) -> dict[int, Draws]:
        """Return the samples of each objective that draws any, by the objective's index."""
        keys = self._keys(batch, training=training, steps_ahead=batch.pop("micro_batch", 0))
        return {
            index: objective.draw(
                self._trainer.model,
                self._directed(batch, objective.to),
                keys[index],
                training=training,
            )
            for index, objective in self._sampling_objectives.items()
        }

    def _score(
        self, micro_batch: Shards, by_replica: dict[int, dict[int, Draws]], *, training: bool
    ) -> list[dict]:
        """Score the samples of this worker's replicas, and return the parts with them."""
        for replica, draws in by_replica.items():
            is_spare = replica >= micro_batch.used
            for index, objective in self._sampling_objectives.items():
                objective.score(draws[index], training=training, is_spare=is_spare)
        # For other workers' parts, which this one never reads.
        stand_in = next(iter(by_replica.values()))
        return [
            {**part, "draws": by_replica.get(replica, stand_in)}
            for replica, part in enumerate(micro_batch.parts)
        ]

    def _keys(self, batch: Batch, *, training: bool, steps_ahead: tf.Tensor | int = 0) -> tf.Tensor:
        """Return a key for each objective, to seed its noise."""
        if training:
            moment = self._trainer.steps.value + 1 + steps_ahead
        else:  # The noise follows the batch, not the step, so that two evaluations compare.
            texts = next(column for column in batch.values() if column.dtype == tf.string)
            moment = replicas.total(tf.reduce_sum(tf.strings.to_hash_bucket_fast(texts, 2**31)))
        return mix_keys(tf.range(len(self._objectives)), moment, self._trainer.seed)

    def _directed(self, batch: Batch, to: str | None) -> Batch:
        """Return the batch as an objective that writes the domain `to` reads it."""
        domain = self._trainer.model.domain_index(to)
        if batch.kind is TwoCorpora:
            return two_corpora.directed(batch, [0, 1] if to is None else [domain])
        if to is None:
            return batch
        return batch.replace(domain=tf.fill(tf.shape(batch["domain"]), domain))


def _with_number(micro_batch: Shards, number: int) -> Shards:
    """Number a micro-batch, so that its noise differs from that of the others in its batch."""
    parts = [{**part, "micro_batch": np.array(number, np.int64)} for part in micro_batch.parts]
    return dataclasses.replace(micro_batch, parts=parts)
