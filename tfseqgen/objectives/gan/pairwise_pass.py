import tensorflow as tf

from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.preference_loss import bradley_terry_loss
from tfseqgen.objectives.gan.discriminator_inputs import without_unknown
from tfseqgen.ops.rows import stack_padded


class PairwisePass:
    """A discriminator's scores for each prompt's real reply and its rivals, from one pass.

    Only differences under one prompt count, so the discriminator need not learn which prompts are
    easy to answer.

    Args:
        real: padded ids, a row for each prompt.
        generated: padded ids, with `num_samples` consecutive rows for each prompt.
        misplaced: for each prompt, a real reply to another one, or None.

    Attributes:
        generated_scores: of each token of `generated`, in its order.
    """

    def __init__(
        self,
        discriminator: Discriminator,
        source_ids: tf.Tensor | None,
        real: tf.Tensor,
        generated: tf.Tensor,
        misplaced: tf.Tensor | None,
        *,
        num_samples: int,
        training: bool,
    ) -> None:
        real_groups = [without_unknown(x) for x in (real, misplaced) if x is not None]
        groups = [*real_groups, *(generated[place::num_samples] for place in range(num_samples))]
        prompts = discriminator.read_prompts(source_ids, training=training)
        scores = discriminator.token_scores(prompts, stack_padded(groups), training=training)
        by_group = tf.split(scores, len(groups))
        of_samples = tf.stack(by_group[len(real_groups) :], axis=1)  # [prompts, samples, length]
        self.generated_scores = tf.reshape(of_samples, [-1, tf.shape(scores)[1]])
        self._real, *self._misplaced = (
            tf.reduce_sum(x, axis=1) for x in by_group[: len(real_groups)]
        )
        self._matcher_losses = [
            discriminator.matcher_losses(source_ids, real_groups[0], x) for x in real_groups[1:]
        ]
        self._real_by_sample = tf.repeat(self._real, num_samples)
        self._generated = tf.reduce_sum(self.generated_scores, axis=1)

    def loss(self) -> tf.Tensor:
        """Return the mean losses against a sample and the misplaced reply, and the matcher's."""
        losses = [bradley_terry_loss(self._real_by_sample, self._generated)]
        losses += [bradley_terry_loss(self._real, scores) for scores in self._misplaced]
        return tf.add_n([tf.reduce_mean(x) for x in losses + self._matcher_losses])

    def hits(self) -> tf.Tensor:
        """Return 1 for each sample that scores below its real reply, and a half for a tie."""
        return (tf.sign(self._real_by_sample - self._generated) + 1) / 2
