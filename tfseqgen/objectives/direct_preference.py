import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Examples, Preferences
from tfseqgen.data.ratings import Choice, as_ratings, prompts_of
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError, InputWarning, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.preference_loss import bradley_terry_loss
from tfseqgen.objectives.maximum_likelihood import TARGET_LOG_PROBS, MaximumLikelihood
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.options import LIKELIHOOD_BESIDE_PREFERENCES
from tfseqgen.ops.rows import stack_padded
from tfseqgen.results.agreement import Agreement, measure_agreement
from tfseqgen.tokenizers.column import CutWarning

_PAIR_LOG_PROBS = "pair_log_probs"


@keras.saving.register_keras_serializable(package="tfseqgen")
class DirectPreference(Objective):
    """DPO (Rafailov et al., 2023): learns from preference pairs, with no reward model.

    Pass the choices to the trainer: `trainer.fit(ratings.read_ratings(path))`. The loss is
    -log sigmoid(r(chosen) - r(rejected)) with r = beta log(P / P at the start). It logs
    `agreement`, the share of pairs in which the chosen reply has the higher r, and `margin`, its
    mean lead. By default the trainer adds likelihood on the chosen replies: without it, both
    replies grow less likely, and other texts take their place.

    Pairs whose two replies the model reads alike are counted in a warning, and refused if they are
    most of the pairs.

    Args:
        beta: higher keeps the model nearer to what it was when the trainer was made.
    """

    takes = (Preferences,)
    needs_reference = suits_growth = learns_targets = True
    default_likelihood_weight = LIKELIHOOD_BESIDE_PREFERENCES

    def __init__(self, *, beta: float = 0.5, weight: float = 1.0, **kwargs: Any) -> None:
        super().__init__(weight=weight, **kwargs)
        self.beta = require_positive("beta", beta)
        self.agreement = mean_log("agreement", higher_is_better=True)
        self.margin = mean_log("margin", higher_is_better=True)

    def adapt_to_model(self, model: Generator) -> None:
        self.max_learning_rate = model.backbone.training_defaults.preference_learning_rate
        self.min_learning_rate = model.backbone.least_preference_rate()

    def check_examples(self, examples: Examples) -> None:
        super().check_examples(examples)
        assert isinstance(examples, Preferences) and self.reference is not None
        alike = _pairs_read_alike(self.reference, examples)
        message = (
            f"in {alike} of {len(examples)} pairs the model reads both replies as the same tokens, "
            "and can learn nothing: they differ only in spacing, in letter case, or in what its "
            "vocabulary lacks"
        )
        if alike > len(examples) / 2:
            raise InputError(message)
        if alike:
            warnings.warn(message, InputWarning, stacklevel=2)

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        assert self.reference is not None
        log_probs = tf.reduce_sum(_token_log_probs(self.reference, batch), axis=2)
        return {**batch, "reference_log_probs": log_probs}

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        log_probs = prepared.get(_PAIR_LOG_PROBS)
        if log_probs is None:
            log_probs = _token_log_probs(model, prepared)
        rewards = self.beta * (tf.reduce_sum(log_probs, axis=2) - prepared["reference_log_probs"])
        chosen, rejected = tf.unstack(rewards, axis=1)
        self.agreement.update_state((tf.sign(chosen - rejected) + 1) / 2)
        self.margin.update_state(chosen - rejected)
        return tf.reduce_mean(bradley_terry_loss(chosen, rejected))

    @staticmethod
    def agreement_of(model: Generator, original: Generator, choices: Iterable[Any]) -> Agreement:
        """Measure how often tuning has favoured the chosen reply over the rejected one."""
        pairs = [x for x in as_ratings(choices) if isinstance(x, Choice) and x.chosen != x.rejected]
        return measure_agreement(np.zeros(0), np.zeros(0), preference_leads(model, original, pairs))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "beta": self.beta}


def with_shared_pass(
    model: Generator, objectives: Sequence[Objective], batches: list[Prepared]
) -> list[Prepared]:
    """Let DPO and the likelihood beside it read the chosen replies in one pass, without dropout."""
    kinds = [(type(objective), objective.to) for objective in objectives]
    if kinds != [(DirectPreference, None), (MaximumLikelihood, None)]:
        return batches
    pairs, targets = batches
    log_probs = _token_log_probs(model, pairs)
    return [{**pairs, _PAIR_LOG_PROBS: log_probs}, {**targets, TARGET_LOG_PROBS: log_probs[:, 0]}]


def preference_leads(model: Generator, original: Generator, pairs: Sequence[Choice]) -> np.ndarray:
    """Return how much more tuning has raised each chosen reply's log P than the rejected one's."""
    replies = [pair.chosen for pair in pairs] + [pair.rejected for pair in pairs]
    prompts = prompts_of(pairs) * 2
    sides = (prompts, replies) if model.is_conditional else (replies,)
    chosen, rejected = (model.log_prob(*sides) - original.log_prob(*sides)).reshape(2, -1)
    return chosen - rejected


def _pairs_read_alike(model: Generator, pairs: Preferences) -> int:
    """Count the pairs whose two replies differ as texts, and not as the model's ids."""
    with warnings.catch_warnings(action="ignore", category=CutWarning):
        chosen, rejected = (
            model.preprocessor.encode_targets(texts, pairs.sources)
            for texts in (pairs.chosen, pairs.rejected)
        )
    # Pairs past the limit are left out, and counted as that.
    rows = np.flatnonzero(
        (chosen.lengths == rejected.lengths) & (chosen.lengths < model.max_length)
    )
    return sum(
        np.array_equal(chosen.padded(row), rejected.padded(row))
        and pairs.chosen[row[0]] != pairs.rejected[row[0]]
        for row in rows[:, None]
    )


def _token_log_probs(model: Generator, batch: Prepared) -> tf.Tensor:
    """Return log P of the chosen and the rejected tokens, [pairs, 2, length], without dropout."""
    chosen, rejected = tf.split(stack_padded([batch["target_ids"], batch["rejected_ids"]]), 2)
    in_turn = tf.reshape(tf.stack([chosen, rejected], axis=1), [-1, tf.shape(chosen)[1]])
    log_probs = model.token_log_probs(model.condition(batch).repeated(2), in_turn)
    return tf.reshape(log_probs, [-1, 2, tf.shape(chosen)[1]])
