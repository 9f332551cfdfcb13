"""A token matcher's first steps, which need neither samples nor the discriminator's network."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.generation.scorers.discriminator import Discriminator

_BATCH_SIZE = 16
_EPOCHS = 3
_STEPS_A_CHECK = 20


def warm_up_matcher(
    discriminator: Discriminator,
    prompts: Sequence[str],
    replies: Sequence[str],
    *,
    learning_rate: float,
    is_late: Callable[[], bool],
) -> None:
    """Teach the matcher alone to rank each real reply above its hard negative.

    A step takes milliseconds, so it meets many more pairs than it would beside the network.
    """
    assert discriminator.matcher is not None
    columns = discriminator.encode_with_hard_negatives(prompts, replies).values()
    generator = np.random.default_rng(0)
    order = np.concatenate([generator.permutation(len(replies)) for _ in range(_EPOCHS)])
    batches = np.array_split(order, max(len(order) // _BATCH_SIZE, 1))
    strategy, weights = discriminator.distribute_strategy, [discriminator.matcher.directions]
    with strategy.scope():
        rate = keras.optimizers.schedules.CosineDecay(learning_rate, len(batches))
        optimizer = keras.optimizers.Adam(rate)
        optimizer.build(weights)

    def step(*ids: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(discriminator.matcher_losses(*ids))
        optimizer.apply(tape.gradient(loss, weights), weights)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)] * 3)
    def step_on_replicas(*ids: tf.Tensor) -> None:
        strategy.run(step, ids)

    for number, rows in enumerate(batches, 1):
        step_on_replicas(*(column.padded(rows) for column in columns))
        if number % _STEPS_A_CHECK == 0 and is_late():
            break
