import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any, Self

import keras
import numpy as np
import scipy.stats
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.engine import replicas
from tfseqgen.engine.inputs import Corpus
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.generator import source_ids_of
from tfseqgen.generation.losses import bradley_terry_loss
from tfseqgen.generation.scorer import Scorer
from tfseqgen.ops.rows import stack_padded
from tfseqgen.results.agreement import Agreement, measure_agreement
from tfseqgen.text import Tokenizer
from tfseqgen.text.batching import Batch, Column, Columns, Numbers
from tfseqgen.text.ratings import Choice, Scored, as_ratings, check_informative, hold_out_ratings

_FEWEST_STEPS, _FEWEST_EPOCHS, _RATINGS_A_BATCH = 120, 2, 32
_CENTRING = 0.01


@keras.saving.register_keras_serializable(package="tfseqgen")
class RewardModel(Scorer):
    """Learns people's taste from scores or choices, and then stands in for them as a reward.

    It scores from 0 to 1, so that no odd reply can win by a runaway score. Only the order of the
    given scores counts: any scale gives the same model.

        taste = RewardModel.from_generator(chatbot)
        taste.compile()
        taste.fit(ratings.read_ratings("ratings.jsonl"))
        print(taste.held_out_agreement)
        Trainer(chatbot, [objectives.Reinforce(taste, kl_target=2)])

    With two tokenizers it reads a prompt and its reply, and with one the reply alone. The other
    arguments are those of `Seq2Seq`.
    """

    def __init__(
        self, tokenizer: Tokenizer, target_tokenizer: Tokenizer | None = None, **settings: Any
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, **settings)
        self.held_out_agreement: Agreement | None = None

    def __call__(self, inputs: Any, *arguments: Any, **settings: Any) -> Any:
        """As a reward, on `rewards.Samples`; otherwise as any Keras model."""
        if not dataclasses.is_dataclass(inputs):
            return super().__call__(inputs, *arguments, **settings)
        samples: Any = inputs
        return self.score(*filter(None, [samples.sources, samples.outputs]))

    def fit(self, x: Any = None, y: Any = None, **settings: Any) -> keras.callbacks.History:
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
        if not {"batch_size", "batch_tokens"} & set(settings):
            settings["batch_size"] = _RATINGS_A_BATCH
        if not {"epochs", "minutes"} & set(settings):
            steps = -(-len(ratings) // _RATINGS_A_BATCH)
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

    def sequence_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.sigmoid(tf.cast(self._logits(source_ids, target_ids, False), tf.float64))

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        """Prompts, replies, rejected replies, and scores as ranks from 0 to 1, or else NaN."""
        rows = [
            (each.prompt, each.completion, "", each.score)
            if isinstance(each, Scored)
            else (each.prompt, each.chosen, each.rejected, np.nan)
            for each in as_ratings(x)
        ]
        if not rows:
            raise InputError("there are no ratings to work on")
        *texts, scores = map(list, zip(*rows, strict=True))
        ranks = scipy.stats.rankdata(scores, nan_policy="omit")
        low, high = np.fmin.reduce(ranks), np.fmax.reduce(ranks)
        return (*texts, list((ranks - low) / (high - low) if high > low else ranks * 0 + 0.5))

    def encode_corpus(self, corpus: Corpus) -> Columns:
        rejected = Column.encode("rejected text", corpus[2], self.target_tokenizer, self.max_length)
        ranks = Numbers(np.array(corpus[3], np.float32))
        return {**self._columns(corpus), "rejected": rejected, "rank": ranks}

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(2e-3)

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        replies = stack_padded([batch["target_ids"], batch["rejected_ids"]])
        first, second = tf.split(self._logits(source_ids_of(batch), replies, training), 2)
        is_choice = tf.math.is_nan(batch["rank"])
        ranks = tf.where(is_choice, 0.0, batch["rank"])
        # Choices fix only differences. Centred, a score is the chance to beat an ordinary reply.
        each = tf.where(
            is_choice,
            bradley_terry_loss(first, second) + _CENTRING * tf.square(first + second),
            tf.nn.sigmoid_cross_entropy_with_logits(ranks, first),
        )
        self._loss_tracker.update_state(each)
        return tf.reduce_mean(each) * replicas.share(tf.size(each))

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

    def _logits(self, source_ids: tf.Tensor, target_ids: tf.Tensor, training: bool) -> tf.Tensor:
        encoded = self.encode(source_ids, training=training)
        scores = self.token_scores(encoded, target_ids, training=training)
        lengths = tf.math.count_nonzero(target_ids, axis=1, dtype=tf.float32)
        return tf.reduce_sum(scores, axis=1) * tf.math.rsqrt(lengths)
