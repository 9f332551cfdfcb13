import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from tfseqgen import InputError, metrics

RANDOM = np.random.default_rng(0)
REAL, GENERATED = (RANDOM.integers(0, top, (60, 5, 5, 3), np.uint8) for top in (256, 200))
KINDS = [metrics.FrechetInceptionDistance, metrics.KernelInceptionDistance, metrics.InceptionScore]


def corner(images):
    return np.asarray(images, np.float64)[:, 0, :2].reshape(-1, 6) / 50


EXPECTED = [
    metrics.frechet_distance(corner(REAL), corner(GENERATED)),
    metrics.kernel_distance(corner(REAL), corner(GENERATED)).mean,
    metrics.inception_score(scipy.special.softmax(corner(GENERATED), axis=1)).mean,
]


@pytest.mark.parametrize(("kind", "expected"), list(zip(KINDS, EXPECTED, strict=True)))
def test_any_batching_compiled_or_merged_gives_the_formula(kind, expected):
    metric, other = kind(extractor=corner), kind(extractor=corner, value_range=(-1, 1))
    for rows in np.split(np.arange(60), [1, 2, 2, 9, 40]):
        metric.update_state(REAL[rows], GENERATED[rows])
    assert metric.result().dtype == tf.float64
    assert float(metric.result()) == pytest.approx(expected, rel=1e-10)

    metric.reset_state()
    metric.update_state(REAL[:25].transpose(0, 3, 1, 2), GENERATED[:25])
    tf.function(other.update_state)(*(tf.constant(x[25:] / 127.5 - 1) for x in (REAL, GENERATED)))
    metric.merge_state([other])
    assert float(tf.function(metric.result)()) == pytest.approx(expected, rel=1e-5)
    assert metric.counts.numpy()[1] == 60


def test_a_large_mean_streamed_in_small_batches():
    real, generated = 10_000 + RANDOM.normal(size=(2, 400, 8)) * 0.01
    fid = metrics.FrechetInceptionDistance(extractor=lambda rows: rows)
    for start in range(0, 400, 4):
        fid.update_state(real[start : start + 4], generated[start : start + 4])
    assert float(fid.result()) == pytest.approx(metrics.frechet_distance(real, generated), rel=1e-6)


def test_a_refused_batch_and_a_reset_keep_the_real_side():
    fid = metrics.FrechetInceptionDistance(extractor=corner, value_range=(0, 255))
    fid.update_state(REAL, REAL)
    with pytest.raises(InputError, match="contradicts"):
        fid.update_state(GENERATED, GENERATED / 255)
    fid.reset_state(keep_real=True)
    with pytest.raises(InputError, match="2 generated images or more, but has seen 0"):
        fid.result()
    fid.update_state(generated_images=GENERATED)
    assert float(fid.result()) == pytest.approx(EXPECTED[0])


def test_the_backbone_stays_out_of_a_saved_model(tmp_path):
    backbone = keras.Sequential(
        [keras.Input((40, 40, 3)), keras.layers.Flatten(), keras.layers.Dense(4)]
    )
    model = keras.Sequential([keras.Input((5, 5, 3)), keras.layers.Identity()])
    fid = metrics.FrechetInceptionDistance(extractor=backbone, value_range=(0, 255))
    model.compile(loss="mse", metrics=[fid])
    scores = model.evaluate(GENERATED.astype("float32"), REAL.astype("float32"), verbose=0)
    features = [backbone(tf.image.resize(x, (40, 40), antialias=True)) for x in (REAL, GENERATED)]
    assert scores[1] == pytest.approx(metrics.frechet_distance(*features), rel=1e-4)
    model.save(tmp_path / "model.keras")
    assert (tmp_path / "model.keras").stat().st_size < 4 * backbone.count_params()
    keras.saving.load_model(tmp_path / "model.keras")


def scores_under(strategy):
    with strategy.scope():
        kinds = [kind(extractor=corner) for kind in KINDS[:2]] + [
            KINDS[2](extractor=corner, splits=1)
        ]

    @tf.autograph.experimental.do_not_convert
    def update(pair):
        for metric in kinds:
            metric.update_state(*pair)

    step = tf.function(
        lambda pair: strategy.run(update, (pair,)), reduce_retracing=True, autograph=False
    )
    batches = tf.data.Dataset.from_tensor_slices((REAL, GENERATED)).batch(27)
    for pair in strategy.experimental_distribute_dataset(batches):
        step(pair)
    return [float(metric.result()) for metric in kinds]


def test_state_merges_across_replicas(two_replicas):
    score = metrics.inception_score(scipy.special.softmax(corner(GENERATED), axis=1), splits=1).mean
    assert scores_under(two_replicas) == pytest.approx([*EXPECTED[:2], score], rel=1e-9)
