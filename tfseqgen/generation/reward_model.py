import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self, Unpack

import keras
import numpy as np
import scipy.stats
import tensorflow as tf

from tfseqgen.engine.text_model import BatchLoss, FitOptions
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.preference_loss import bradley_terry_loss
from tfseqgen.generation.samples import Samples
from tfseqgen.generation.scorer import Scorer, ScorerOptions
from tfseqgen.networks.backbone import State
from tfseqgen.ops.rows import stack_padded
from tfseqgen.results.agreement import Agreement, measure_agreement
from tfseqgen.text import Tokenizer
from tfseqgen.text.batching import Batch, Column, Columns, Numbers
from tfseqgen.text.examples import Examples
from tfseqgen.text.ratings import (
    Choice,
    Rating,
    Scored,
    as_ratings,
    check_informative,
    hold_out_ratings,
)

_FEWEST_STEPS = 120
_FEWEST_EPOCHS = 2
_CENTRING = 0.01
_POOLED_GAIN = 2.0


def _scaled_ranks(scores: np.ndarray) -> np.ndarray:
    ranks = scipy.stats.rankdata(scores)
    ranks -= ranks.min()
    return ranks / ranks.max() if ranks.any() else ranks + 0.5


def _standard_scores(scores: np.ndarray) -> np.ndarray:
    return scipy.stats.zscore(scores) if np.ptp(scores) else np.zeros_like(scores)


class _Fitting(NamedTuple):
    """How people's scores are fitted.

    Attributes:
        targets: from the scores.
        loss: from targets and logits.
    """

    targets: Callable[[np.ndarray], np.ndarray]
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
    batch_size: int
    mixes_lengths: bool


_BY_RANK = _Fitting(_scaled_ranks, tf.nn.sigmoid_cross_entropy_with_logits, 32, False)
# An encoder skips padding, so batches can mix lengths, which often go with the scores.
_BY_SCORE = _Fitting(_standard_scores, tf.math.squared_difference, 16, True)


class _RatedReplies(Examples):
    """A score becomes a target. A choice has NaN there, and a rejected reply instead."""

    description = "ratings"

    def __init__(self, ratings: list[Rating], fitting: _Fitting) -> None:
        if not ratings:
            raise InputError("there are no ratings to work on")
        self.prompts = [rating.prompt for rating in ratings]
        self.replies = [x.completion if isinstance(x, Scored) else x.chosen for x in ratings]
        self.rejected = [x.rejected if isinstance(x, Choice) else "" for x in ratings]
        self.targets = np.full(len(ratings), np.nan, np.float32)
        if scores := [x.score for x in ratings if isinstance(x, Scored)]:
            is_scored = [isinstance(x, Scored) for x in ratings]
            self.targets[is_scored] = fitting.targets(np.array(scores, float))

    @property
    def inputs(self) -> list[str]:
        return self.prompts


@keras.saving.register_keras_serializable(package="tfseqgen")
class RewardModel(Scorer):
    """Learns from people's scores or preference pairs, and then stands in for them as a reward.

    It scores from 0 to 1, so that no odd reply can win by a runaway score. Only the order of the
    given scores counts: any scale gives the same model. One on a pretrained encoder can learn
    more, and fits the scores themselves, in standard deviations from their mean.

        reward = RewardModel.from_generator(chatbot)
        reward.compile()
        reward.fit(ratings.read_ratings("ratings.jsonl"))
        print(reward.held_out_agreement)
        Trainer(chatbot, [objectives.Reinforce(reward, kl_target=2)])

    With two tokenizers it reads a prompt and its reply, and with one the reply alone. The other
    arguments are those of `Seq2Seq`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        dropout: float = 0.1,
        **settings: Unpack[ScorerOptions],
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, dropout=dropout, **settings)
        self.held_out_agreement: Agreement | None = None
        self._fitting = _BY_SCORE if self.has_encoder_backbone else _BY_RANK
        self.mixes_lengths = self._fitting.mixes_lengths

    def __call__(self, inputs: Any, *arguments: Any, **settings: Any) -> Any:
        """As a reward, on `rewards.Samples`; otherwise as any Keras model."""
        if not isinstance(inputs, Samples):
            return super().__call__(inputs, *arguments, **settings)
        if inputs.sources is None:
            return self.score(inputs.outputs)
        return self.score(inputs.sources, inputs.outputs)

    def fit(
        self, x: Any = None, y: Any = None, **settings: Unpack[FitOptions]
    ) -> keras.callbacks.History:
        """Learn from ratings, and measure `held_out_agreement` on those that were kept back.

        Those are 15% of them, or `validation_data`. With no limit in `epochs` or `minutes`, the
        number of epochs follows the number of ratings. The arguments are a generator's.
        """
        ratings = as_ratings(x)
        check_informative(ratings)
        if y is not None or settings.get("validation_split"):
            raise InputError("a RewardModel takes one list of ratings, and holds some out itself")
        held_out = settings.get("validation_data")
        if held_out is None:
            ratings, held_out = hold_out_ratings(ratings)
        size = self._fitting.batch_size
        if not {"batch_size", "batch_tokens"} & set(settings):
            settings["batch_size"] = size
        if not {"epochs", "minutes"} & set(settings):
            steps = math.ceil(len(ratings) / size)
            settings["epochs"] = max(_FEWEST_EPOCHS, round(_FEWEST_STEPS / steps))
        history = super().fit(ratings, **settings)
        self.held_out_agreement = found = self.agreement(held_out)
        if not found.beats_chance:
            warnings.warn(
                f"the reward model shows no sign of having learned anything: its agreement is "
                f"{found}. Rate more replies, by one steady standard",
                InputWarning,
                stacklevel=2,
            )
        return history

    def agreement(self, ratings: Iterable[Any]) -> Agreement:
        """How often it orders two replies as these ratings do."""
        ratings = as_ratings(ratings)
        scored = [rating for rating in ratings if isinstance(rating, Scored)]
        choices = [x for x in ratings if isinstance(x, Choice) and x.chosen != x.rejected]
        prompts = [choice.prompt for choice in choices]
        return measure_agreement(
            np.array([x.score for x in scored]),
            self.score([x.prompt for x in scored], [x.completion for x in scored]),
            self.score(prompts, [x.chosen for x in choices])
            - self.score(prompts, [x.rejected for x in choices]),
        )

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.cast(self._logits(source_ids, target_ids, False), tf.float64))

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        return _RatedReplies(as_ratings(x), self._fitting)

    def encode_examples(self, examples: _RatedReplies) -> Columns:
        columns = self._encode_replies(examples.prompts, examples.replies)
        targets = Numbers(examples.targets)
        if self.has_encoder_backbone and not np.isnan(examples.targets).any():
            return {**columns, "score": targets}  # It would read each prompt again for no reply.
        return {
            **columns,
            "rejected": Column.encode(
                "rejected text", examples.rejected, self.target_tokenizer, self.max_length
            ),
            "score": targets,
        }

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.backbone.default_optimizer("scoring")

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        prompts = batch.get("source_ids")
        if "rejected_ids" in batch:
            replies = stack_padded([batch["target_ids"], batch["rejected_ids"]])
            first, second = tf.split(self._logits(prompts, replies, training), 2)
        else:
            first = second = self._logits(prompts, batch["target_ids"], training)
        is_choice = tf.math.is_nan(batch["score"])
        targets = tf.where(is_choice, 0.0, batch["score"])
        # Choices fix only differences. Centred, a score is the chance to beat an ordinary reply.
        each = tf.where(
            is_choice,
            bradley_terry_loss(first, second) + _CENTRING * tf.square(first + second),
            self._fitting.loss(targets, first),
        )
        return BatchLoss(tf.reduce_mean(each), tf.size(each))

    def get_config(self) -> dict[str, Any]:
        found = self.held_out_agreement
        return {**super().get_config(), "held_out_agreement": found and vars(found)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        found = config.pop("held_out_agreement")
        model = super().from_config(config)
        model.held_out_agreement = found and Agreement(**found)
        return model

    def _logits(
        self, source_ids: tf.Tensor | None, target_ids: tf.Tensor, training: bool
    ) -> tf.Tensor:
        prompts = self.read_prompts(source_ids, training=training)
        if self.has_encoder_backbone:
            return self._pooled_logits(prompts, target_ids, training)
        scores = self.token_scores(prompts, target_ids, training=training)
        lengths = tf.math.count_nonzero(target_ids, axis=1, dtype=tf.float32)
        return tf.reduce_sum(scores, axis=1) * tf.math.rsqrt(lengths)

    def _pooled_logits(self, prompts: State | None, ids: tf.Tensor, training: bool) -> tf.Tensor:
        state = self._states_before(prompts, tf.shape(ids)[0], training)
        pooled = self.backbone.mean_state(state, ids, training=training)
        # A head at an encoder's low rate hardly moves, so the states come to it at one known size.
        size = _POOLED_GAIN * self.backbone.width**0.5
        head = tf.convert_to_tensor(self.head)
        return tf.linalg.matvec(size * tf.math.l2_normalize(pooled, axis=1), head[1:]) + head[0]
