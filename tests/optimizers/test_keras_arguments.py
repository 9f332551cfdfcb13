"""The arguments of any Keras optimizer, on sparse gradients that repeat a row."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tfseqgen.optimizers import Muon, SparseAdam

SHAPES = {"table": (5, 2), "biases": (5,), "kernel": (5, 3), "dense": (2,)}
# Row 1 is touched only at first, so momentum would move it later. Row 4 is never touched.
ROWS = [[1, 0, 1, 1], [2, 0, 2, 2], [3, 3, 0, 3], [0, 2, 0, 0]]
RATE = 0.1
each_optimizer = pytest.mark.parametrize("kind", [SparseAdam, Muon])


def gradients():
    """For each step, a gradient for each of `SHAPES`. All but the last are sparse."""
    generator = np.random.default_rng(0)
    steps = []
    for rows in ROWS:
        step = []
        for shape in list(SHAPES.values())[:-1]:
            values = tf.constant(generator.normal(size=(len(rows), *shape[1:])), tf.float32)
            step.append(tf.IndexedSlices(values, tf.constant(rows), tf.constant(shape)))
        steps.append([*step, tf.constant(generator.normal(size=SHAPES["dense"]), tf.float32)])
    return steps


def summed(step):
    return [tf.convert_to_tensor(gradient).numpy() for gradient in step]


def without_repeats(step):
    """From `summed` gradients to sparse ones that name each touched row once."""
    sparse = []
    for gradient in step[:-1]:
        rows = np.unique(np.nonzero(gradient)[0])
        values = tf.constant(gradient[rows], tf.float32)
        sparse.append(tf.IndexedSlices(values, tf.constant(rows), tf.constant(gradient.shape)))
    return [*sparse, tf.constant(step[-1], tf.float32)]


def new_variables():
    return [keras.Variable(np.ones(shape, "f"), name=name) for name, shape in SHAPES.items()]


def flat(variables):
    return np.concatenate([variable.numpy().ravel() for variable in variables])


def trained(optimizer, steps, *, in_graph=False):
    variables = new_variables()
    optimizer.build(variables)

    def apply(step):
        scale = optimizer.scale_loss(tf.constant(1.0))
        optimizer.apply([tf.math.scalar_mul(scale, gradient) for gradient in step], variables)

    if in_graph:
        apply = tf.function(apply, autograph=False)
    for step in steps:
        apply(step)
    optimizer.finalize_variable_values(variables)
    return flat(variables)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-5)


def clip_each_norm(step):
    return [gradient / max(np.linalg.norm(gradient), 1) for gradient in step]


def clip_values(step):
    return [gradient.clip(-1, 1) for gradient in step]


def clip_global_norm(step):
    norm = np.sqrt(sum(np.sum(gradient**2) for gradient in step))
    return [gradient / max(norm, 1) for gradient in step]


@each_optimizer
@pytest.mark.parametrize("in_graph", [False, True])
def test_a_fixed_loss_scale_changes_nothing(kind, in_graph):
    # A large epsilon, since Adam's step otherwise hides the gradient's scale.
    found = trained(kind(RATE, epsilon=0.1, loss_scale_factor=128), gradients(), in_graph=in_graph)
    assert_close(found, trained(kind(RATE, epsilon=0.1), gradients()))


@each_optimizer
@pytest.mark.parametrize("in_graph", [False, True])
def test_a_dynamic_loss_scale_changes_nothing(kind, in_graph):
    optimizer = keras.optimizers.LossScaleOptimizer(kind(RATE, epsilon=0.1), dynamic_growth_steps=2)
    found = trained(optimizer, gradients(), in_graph=in_graph)
    assert_close(found, trained(kind(RATE, epsilon=0.1), gradients()))


@each_optimizer
@pytest.mark.parametrize(
    ("argument", "clip"),
    [
        ("clipnorm", clip_each_norm),
        ("clipvalue", clip_values),
        ("global_clipnorm", clip_global_norm),
    ],
)
@pytest.mark.parametrize("scale", [None, 128])
def test_clipping_acts_on_the_summed_rows(kind, argument, clip, scale):
    found = trained(kind(RATE, loss_scale_factor=scale, **{argument: 1.0}), gradients())
    clipped = [without_repeats(clip(summed(step))) for step in gradients()]
    assert_close(found, trained(kind(RATE), clipped))


@each_optimizer
@pytest.mark.parametrize("in_graph", [False, True])
def test_accumulation_steps_by_the_clipped_mean(kind, in_graph):
    steps, means = gradients(), []
    for first, second in (steps[:2], steps[2:]):
        mean = [(a + b) / 2 for a, b in zip(summed(first), summed(second), strict=True)]
        means.append(without_repeats(clip_values(mean)))
    optimizer = kind(RATE, gradient_accumulation_steps=2, clipvalue=1.0, loss_scale_factor=128)
    assert_close(trained(optimizer, steps, in_graph=in_graph), trained(kind(RATE), means))


@each_optimizer
def test_weight_decay_shrinks_every_row(kind):
    plain, variables = kind(RATE), new_variables()
    for step in gradients():
        for variable in variables:
            variable.assign(variable * (1 - RATE * 0.5))
        plain.apply(step, variables)
    assert_close(trained(kind(RATE, weight_decay=0.5), gradients()), flat(variables))


@each_optimizer
def test_the_moving_average_covers_every_row(kind):
    plain, variables, average = kind(RATE), new_variables(), None
    for step in gradients():
        plain.apply(step, variables)
        average = flat(variables) if average is None else 0.75 * average + 0.25 * flat(variables)
    assert_close(trained(kind(RATE, use_ema=True, ema_momentum=0.75), gradients()), average)


@each_optimizer
def test_a_schedule_sets_each_steps_rate(kind):
    schedule = keras.optimizers.schedules.ExponentialDecay(RATE, decay_steps=1, decay_rate=0.5)
    plain, variables = kind(RATE), new_variables()
    for number, step in enumerate(gradients()):
        plain.learning_rate = RATE * 0.5**number
        plain.apply(step, variables)
    assert_close(trained(kind(schedule), gradients()), flat(variables))


@each_optimizer
def test_replicas_unscale_and_sum_their_gradients(kind, two_replicas):
    with two_replicas.scope():
        variables = new_variables()
        optimizer = kind(RATE, epsilon=0.1, loss_scale_factor=128)
        optimizer.build(variables)
    apply = tf.function(lambda step: two_replicas.run(optimizer.apply, (step,)), autograph=False)
    for step in gradients():
        apply([tf.math.scalar_mul(128 / 2, gradient) for gradient in step])
    assert_close(flat(variables), trained(kind(RATE, epsilon=0.1), gradients()))
