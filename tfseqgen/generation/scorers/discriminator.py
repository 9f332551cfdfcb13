from typing import Any, ClassVar, Self, Unpack

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import Examples, Preferences
from tfseqgen.data.ratings import holds_ratings
from tfseqgen.data.texts import pick
from tfseqgen.engine.text_model import BatchLoss
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.scorers.gan_losses import discriminator_loss
from tfseqgen.generation.scorers.hard_negatives import nearest_other_rows
from tfseqgen.generation.scorers.preference_loss import bradley_terry_loss
from tfseqgen.generation.scorers.scorer import Embedded, Scorer, ScorerOptions
from tfseqgen.generation.scorers.token_matcher import TokenMatcher
from tfseqgen.networks.backbone import State
from tfseqgen.networks.training_defaults import REWARD_MODEL_KL_TARGET
from tfseqgen.ops.rows import stack_padded
from tfseqgen.tokenizers.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class Discriminator(Scorer):
    """Tells real texts from generated ones. `objectives.Adversarial` trains it.

    The score of a prefix is the sum of its tokens' scores, and is higher for a real one. So one
    causal pass scores every prefix, and a token's own score says how much it gave away.
    Its own `fit` pretrains it, on a list of `ratings.Choice(prompt, real text, generated text)`.

    Called as a Keras model, on `(source_ids, replies)` or on `replies`, it gives the tokens' scores
    for padded ids, or for probability vectors that are zero on padding. Unknown tokens are dropped
    from real texts, since no sample holds one.

    >>> from tfseqgen.text import WordTokenizer
    >>> words = WordTokenizer(["hi", "there"])
    >>> Discriminator(words, words).score(["hi"], ["hi there"]).shape
    (1,)

    Args:
        tokenizer: reads the prompts or, if it is the only one, the texts to score.
        target_tokenizer: reads the replies, which are then scored as answers to their prompts.
        per_prefix: train it on every prefix. With False it learns from whole texts only, and its
            own `fit` ranks each real text above the generated one and above a hard negative.
        matches_tokens: a part of the score is a learned cost for each token of the prompt or the
            reply that has no match on the other side. It needs one vocabulary for both.

    The other arguments are those of `RewardModel`, with no dropout by default.
    """

    default_sizes: ClassVar[dict[str, Any]] = {**Scorer.default_sizes, "dropout": 0.0}
    # As a reward or a metric. It stands still there, and a model far from its start fools it.
    is_in_nats = True
    default_kl_target = REWARD_MODEL_KL_TARGET
    metric_name = "discriminator"

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        per_prefix: bool = True,
        matches_tokens: bool = False,
        **settings: Unpack[ScorerOptions],
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, **settings)
        # Each of an encoder's states sees the whole text, so it has no scores for prefixes.
        self.per_prefix = per_prefix and not self.has_encoder_backbone
        self.matcher = None
        if matches_tokens:
            if not (self.is_conditional and _are_alike(tokenizer, self.target_tokenizer)):
                raise InputError("matches_tokens needs prompts and replies in one vocabulary")
            self.matcher = TokenMatcher(self.backbone.width, self._usual_rate(), name="matcher")

    @classmethod
    def from_generator(cls, model: Generator, *, conditional: bool = True, **settings: Any) -> Self:
        """Make a discriminator on a copy of the generator's backbone, which can already read.

        On a pretrained backbone it scores whole texts, its embeddings are frozen, and with prompts
        it matches tokens. `per_prefix=True` turns all three off.

        Args:
            conditional: with False, a decoder-only model's copy reads the reply alone.
        """
        ranks = (
            isinstance(model, Generator) and model.backbone.training_defaults.pairwise_discriminator
        )
        if not ranks or settings.get("per_prefix"):
            return super().from_generator(model, conditional=conditional, **settings)
        can_match = conditional and _are_alike(model.source_tokenizer, model.target_tokenizer)
        settings = {"per_prefix": False, "matches_tokens": can_match, **settings}
        discriminator = super().from_generator(model, conditional=conditional, **settings)
        discriminator.backbone.freeze_embedding()
        return discriminator

    def read_prompts(self, source_ids: tf.Tensor | None, *, training: bool = False) -> State | None:
        state = super().read_prompts(source_ids, training=training)
        return state if self.matcher is None else {"backbone": state, "ids": source_ids}

    def score_embedded(
        self, prompts: State | None, replies: Embedded, *, training: bool = False
    ) -> tf.Tensor:
        if self.matcher is None or prompts is None:
            return super().score_embedded(prompts, replies, training=training)
        costs = self._token_costs(prompts["ids"], replies, learns=False)
        return super().score_embedded(prompts["backbone"], replies, training=training) - costs

    def matcher_losses(
        self, source_ids: tf.Tensor | None, real: tf.Tensor, misplaced: tf.Tensor
    ) -> tf.Tensor:
        """Return the token matcher's losses in ranking each real reply above a misplaced one.

        It learns from nothing else. Against samples it would learn that people use rarer words.
        """
        if self.matcher is None:
            return tf.zeros(tf.shape(real)[:1])
        costs = self._token_costs(source_ids, self.embed(stack_padded([real, misplaced])))
        of_real, of_misplaced = tf.split(tf.reduce_sum(costs, axis=1), 2)
        return bradley_terry_loss(-of_real, -of_misplaced)

    def has_tokenizers_of(self, model: Generator) -> bool:
        """Return whether it can read the model's ids as they are."""
        reads_replies = _are_alike(self.target_tokenizer, model.target_tokenizer)
        if not self.is_conditional:
            return reads_replies
        return reads_replies and _are_alike(self.source_tokenizer, model.source_tokenizer)

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.token_scores(self.read_prompts(source_ids), target_ids), axis=1)

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if isinstance(x, Preferences) and y is None:
            return x
        if y is not None or not holds_ratings(x):
            raise InputError(
                "a Discriminator learns in a Trainer, through objectives.Adversarial, or from a "
                "list of ratings.Choice(prompt, real text, generated text)"
            )
        return Preferences(x)

    def encode_examples(self, examples: Preferences) -> Columns:
        rejected = self._reply_column("generated text", examples.sources, examples.rejected)
        columns = {**self._encode_replies(examples.sources, examples.chosen), "rejected": rejected}
        if self.matcher is not None or (self.is_conditional and not self.per_prefix):
            others = pick(examples.chosen, nearest_other_rows(columns["source"], examples.chosen))
            columns["misplaced"] = self._reply_column("real text", examples.sources, others)
        return columns

    def judged(self, token_scores: tf.Tensor) -> tf.Tensor:
        """Return the scores that losses apply to: every prefix's, or the whole text's alone."""
        prefixes = tf.cumsum(token_scores, axis=1)
        return prefixes if self.per_prefix else prefixes[:, -1:]

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        prompts = self.read_prompts(batch.get("source_ids"), training=training)
        groups = [batch["target_ids"], batch["rejected_ids"]]
        if "misplaced_ids" in batch and not self.per_prefix:
            groups.append(batch["misplaced_ids"])
        scores = self.judged(self.token_scores(prompts, stack_padded(groups), training=training))
        real, *false = tf.split(scores, len(groups))
        if self.per_prefix:
            losses = discriminator_loss(real, real=True) + discriminator_loss(false[0], real=False)
        else:
            losses = tf.add_n([bradley_terry_loss(real[:, 0], x[:, 0]) for x in false])
        if "misplaced_ids" in batch:
            losses += self.matcher_losses(batch["source_ids"], groups[0], batch["misplaced_ids"])
        return BatchLoss(tf.reduce_mean(losses), tf.shape(real)[0])

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        optimizer = self.backbone.default_optimizer("scoring")
        optimizer.learning_rate = self._usual_rate()
        return optimizer

    def get_config(self) -> dict[str, Any]:
        own = {"per_prefix": self.per_prefix, "matches_tokens": self.matcher is not None}
        return {**super().get_config(), **own}

    def _token_costs(
        self, source_ids: tf.Tensor, replies: Embedded, *, learns: bool = True
    ) -> tf.Tensor:
        assert self.matcher is not None
        rows = tf.range(tf.shape(replies.presence)[0]) % tf.shape(source_ids)[0]
        prompts = self.embed(tf.gather(source_ids, rows))
        return self.matcher.costs(*prompts, *replies, learns=learns)

    def _usual_rate(self) -> float:
        """A generator's copy that ranks whole texts learns at the gentler rate of DPO."""
        is_ranking_copy = not (self.per_prefix or self.has_encoder_backbone)
        if is_ranking_copy and (rate := self.backbone.least_preference_rate()):
            return rate
        return float(self.backbone.default_optimizer("scoring").learning_rate.numpy())


def _are_alike(first: Tokenizer, second: Tokenizer) -> bool:
    return first is second or first.vocabulary == second.vocabulary
