import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self, Unpack

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch, Batches, BatchSource, Columns, Numbers
from tfseqgen.data.examples import Examples
from tfseqgen.data.ratings import (
    Choice,
    Scored,
    as_ratings,
    check_informative,
    hold_out_ratings,
    prompts_of,
)
from tfseqgen.engine.text_model import BatchLoss, FitOptions
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.scorers.preference_loss import bradley_terry_loss
from tfseqgen.generation.scorers.rated_replies import BY_RANK, BY_SCORE, RatedReplies
from tfseqgen.generation.scorers.scorer import Scorer, ScorerOptions
from tfseqgen.generation.scorers.sentence_head import (
    EMBEDDINGS_OF_A_PAIR,
    linear_probe,
    rating_features,
    sentence_features,
)
from tfseqgen.networks.backbone import State
from tfseqgen.networks.training_defaults import REWARD_MODEL_KL_TARGET
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.rows import stack_padded
from tfseqgen.results.agreement import Agreement, measure_agreement
from tfseqgen.tokenizers.tokenizer import Tokenizer

_FEWEST_EPOCHS = 2
_CENTRING = 0.01
_MOST_PROBED = 2000  # Ratings.
_GOOD_AGREEMENT = 0.9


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
    arguments are those of `Seq2Seq`, with a width of 64 and one layer in the encoder by default.
    """

    # In nats, for an objective that it rewards. Further away, a model exploits its mistakes.
    default_kl_target = REWARD_MODEL_KL_TARGET

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        **settings: Unpack[ScorerOptions],
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, **settings)
        self.held_out_agreement: Agreement | None = None
        self._fitting = BY_SCORE if self.has_encoder_backbone else BY_RANK
        self.mixes_lengths = self.has_encoder_backbone  # Length and score go together.
        self._needs_probe = False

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
            settings["epochs"] = max(_FEWEST_EPOCHS, round(self._fitting.fewest_steps / steps))
        self._needs_probe = self.has_encoder_backbone and self.held_out_agreement is None
        history = super().fit(ratings, **settings)
        self.held_out_agreement = agreement = self.agreement(held_out)
        if not agreement.beats_chance:
            warnings.warn(_weak_agreement_message(agreement), InputWarning, stacklevel=2)
        return history

    def agreement(self, ratings: Iterable[Any]) -> Agreement:
        """Measure how often the model orders two replies as these ratings do."""
        ratings = as_ratings(ratings)
        scored = [rating for rating in ratings if isinstance(rating, Scored)]
        choices = [x for x in ratings if isinstance(x, Choice) and x.chosen != x.rejected]
        prompts = prompts_of(choices)
        return measure_agreement(
            np.array([x.score for x in scored]),
            self.score([x.prompt for x in scored], [x.completion for x in scored]),
            self.score(prompts, [x.chosen for x in choices])
            - self.score(prompts, [x.rejected for x in choices]),
        )

    def require_above_chance(self) -> None:
        """Raise `InputError` if the held-out ratings show no sign that the model has learned."""
        agreement = self.held_out_agreement
        if agreement and not agreement.beats_chance and agreement.high < _GOOD_AGREEMENT:
            raise InputError(_weak_agreement_message(agreement))

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.cast(self._logits(source_ids, target_ids, False), tf.float64))

    def token_scores(
        self, prompts: State | None, replies: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        if self.has_encoder_backbone:
            raise InputError("a reward model on an encoder scores whole texts only: use score")
        return super().token_scores(prompts, replies, training=training)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """Return `token_scores` or, on a pretrained encoder, the logit of each whole reply."""
        if not self.has_encoder_backbone:
            return super().call(inputs, training)
        source_ids, replies = inputs if self.is_conditional else (None, inputs)
        return self._logits(source_ids, replies, training)

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        return RatedReplies(as_ratings(x), self._fitting)

    def encode_examples(self, examples: RatedReplies) -> Columns:
        columns = self._encode_replies(examples.prompts, examples.replies)
        return {
            **columns,
            "rejected": self._reply_column("rejected text", examples.prompts, examples.rejected),
            "rank": Numbers(examples.targets),
        }

    def before_training(self, examples: Any, batches: BatchSource) -> None:
        if self._needs_probe:
            self._needs_probe = False
            rows = np.random.default_rng(0).permutation(len(examples))[:_MOST_PROBED]
            self._probe(examples.select(rows))

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.backbone.default_optimizer("scoring")

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        if self.has_encoder_backbone:
            logits = self._through_head(rating_features(self.backbone, batch, training))
        else:
            replies = stack_padded([batch["target_ids"], batch["rejected_ids"]])
            logits = self._logits(batch.get("source_ids"), replies, training)
        first, second = tf.split(logits, 2)
        is_choice = tf.math.is_nan(batch["rank"])
        targets = tf.where(is_choice, 0.0, batch["rank"])
        # Choices fix only differences. Centred, a score is the chance to beat an ordinary reply.
        losses = tf.where(
            is_choice,
            bradley_terry_loss(first, second) + _CENTRING * tf.square(first + second),
            self._fitting.loss(targets, first),
        )
        return BatchLoss(tf.reduce_mean(losses), tf.size(losses))

    def get_config(self) -> dict[str, Any]:
        agreement = self.held_out_agreement
        return {**super().get_config(), "held_out_agreement": agreement and vars(agreement)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        agreement = config.pop("held_out_agreement")
        model = super().from_config(config)
        model.held_out_agreement = agreement and Agreement(**agreement)
        return model

    def _head_width(self) -> int:
        reads_pairs = self.has_encoder_backbone and self.is_conditional
        return self.backbone.width * (EMBEDDINGS_OF_A_PAIR if reads_pairs else 1)

    def _probe(self, examples: RatedReplies) -> None:
        def of_both(batch: Mapping[str, tf.Tensor]) -> tf.Tensor:
            return tf.stack(tf.split(rating_features(self.backbone, batch, False), 2))

        read = AnyShape(of_both)
        batches = Batches(self.encode_examples(examples), batch_tokens=self.default_batch_tokens)
        features = np.zeros((2, len(examples), self._head_width()))
        for rows in batches.plan():
            features[:, rows] = read(batches.take(rows))
        self.head.assign(linear_probe(features[0], features[1], examples.targets))

    def _logits(
        self, source_ids: tf.Tensor | None, target_ids: tf.Tensor, training: bool
    ) -> tf.Tensor:
        if self.has_encoder_backbone:
            features = sentence_features(self.backbone, source_ids, target_ids, training)
            return self._through_head(features)
        prompts = self.read_prompts(source_ids, training=training)
        scores = self.token_scores(prompts, target_ids, training=training)
        lengths = tf.math.count_nonzero(target_ids, axis=1, dtype=tf.float32)
        return tf.reduce_sum(scores, axis=1) * tf.math.rsqrt(lengths)

    def _through_head(self, features: tf.Tensor) -> tf.Tensor:
        head = tf.convert_to_tensor(self.head)
        return tf.linalg.matvec(features, head[1:]) + head[0]


def _weak_agreement_message(agreement: Agreement) -> str:
    if agreement.high >= _GOOD_AGREEMENT:
        return (
            f"the reward model has too few ratings to show what it has learned: its agreement is "
            f"{agreement}. Rate more replies"
        )
    return (
        f"the reward model shows no sign of having learned anything: its agreement is {agreement}. "
        "Rate more replies, by one steady standard"
    )
