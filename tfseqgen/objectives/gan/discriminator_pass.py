import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.engine import replicas
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.gan_losses import (
    chord_penalty,
    discriminator_loss,
    gradient_penalty,
)
from tfseqgen.generation.scorers.scorer import Embedded
from tfseqgen.objectives.gan.discriminator_inputs import without_unknown
from tfseqgen.ops.rows import stack_padded


class DiscriminatorPass:
    """A discriminator's scores for one batch of real and generated replies, from one pass.

    A conditional one also sees each real reply under its neighbour's prompt, as a false example,
    or it could learn to ignore the prompts.

    Args:
        real: padded ids.
        generated: padded ids, or probability vectors.
    """

    def __init__(
        self,
        discriminator: Discriminator,
        source_ids: tf.Tensor | None,
        real: tf.Tensor,
        generated: tf.Tensor,
        *,
        training: bool,
    ) -> None:
        self.discriminator = discriminator
        real = replicas.pad_to_widest(without_unknown(real))
        misplaced = replicas.previous_rows(real)
        differs = tf.reduce_any(real != misplaced, 1)
        if discriminator.is_conditional:
            differs &= tf.reduce_any(source_ids != replicas.previous_rows(source_ids), 1)
        self._is_misplaced = tf.cast(differs, tf.float32)
        groups = [real, generated, misplaced] if discriminator.is_conditional else [real, generated]
        self._real, self._generated = real, generated
        self._matcher_losses = discriminator.matcher_losses(source_ids, real, misplaced)
        # Each group is embedded apart, so that real ids never become one-hot vectors.
        vectors, presence = zip(*map(discriminator.embed, groups), strict=True)
        replies = Embedded(stack_padded([*vectors]), stack_padded([*presence]))
        self._vectors, self._presence = (tf.split(x, len(groups)) for x in replies)
        self._prompts = discriminator.read_prompts(source_ids, training=training)
        scores = discriminator.score_embedded(self._prompts, replies, training=training)
        self.real_scores, self.generated_scores, *self._misplaced_scores = tf.split(
            scores, len(groups)
        )

    def loss(self, kind: str) -> tf.Tensor:
        def mean_loss(token_scores: tf.Tensor, *, real: bool) -> tf.Tensor:
            judged = self.discriminator.judged(token_scores)
            return tf.reduce_mean(discriminator_loss(judged, real=real, kind=kind), axis=1)

        negatives = mean_loss(self.generated_scores, real=False)
        for scores in self._misplaced_scores:
            negatives += self._is_misplaced * (mean_loss(scores, real=False) - negatives) / 2
        of_matcher = self._is_misplaced * self._matcher_losses
        return tf.reduce_mean(mean_loss(self.real_scores, real=True) + negatives + of_matcher)

    def gradient_penalty(self, shares: tf.Tensor) -> tf.Tensor:
        def total(token_scores: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(self.discriminator.judged(token_scores), axis=1)

        def critic(vectors: tf.Tensor) -> tf.Tensor:
            real, generated = self._presence[:2]
            mixed = Embedded(vectors, generated + shares[:, None] * (real - generated))
            return total(self.discriminator.score_embedded(self._prompts, mixed))

        every_id = tf.range(self.discriminator.target_tokenizer.vocabulary_size)
        table = self.discriminator.backbone.embed(every_id[None])[0]
        of_slopes = gradient_penalty(critic, self._vectors[0], self._vectors[1], shares, table)
        rises = total(self.real_scores) - total(self.generated_scores)
        return of_slopes + chord_penalty(rises, self._distances())

    def gaps(self) -> tf.Tensor:
        """Return each real text's score less its sample's."""
        return tf.reduce_sum(self.real_scores - self.generated_scores, axis=1)

    def hits(self) -> tf.Tensor:
        """Return 1 for each text that is judged rightly, real ones first, and 0 for the others."""
        real, generated = (
            tf.reduce_sum(x, axis=1) for x in (self.real_scores, self.generated_scores)
        )
        return tf.cast(tf.concat([real > 0, generated <= 0], axis=0), tf.float32)

    def _distances(self) -> tf.Tensor:
        """Return the distance from each real reply to its sample, both as probability vectors."""
        width = tf.minimum(tf.shape(self._real)[1], tf.shape(self._generated)[1])
        real, generated = self._real[:, :width], self._generated[:, :width]
        if generated.shape.rank == 3:
            shared = tf.gather(generated, real, batch_dims=2)
            squares = tf.reduce_sum(tf.square(self._generated), [1, 2])
        else:
            shared = tf.cast(generated == real, tf.float32)
            squares = tf.reduce_sum(self._presence[1], axis=1)
        products = tf.reduce_sum(tf.where(real > PADDING_ID, shared, 0.0), axis=1)
        squares += tf.reduce_sum(self._presence[0], axis=1) - 2 * products
        return tf.sqrt(tf.nn.relu(squares) + 1e-6)
