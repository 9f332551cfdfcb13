"""The paths that are taken on a GPU, run on the CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tests.tiny import tiny_model
from tfseqgen.cli import main
from tfseqgen.images.resizing import antialiased


@pytest.fixture
def see_a_gpu(monkeypatch):
    return lambda: monkeypatch.setattr("tfseqgen.ops.device.has_gpu", lambda: True)


def ops_in_loops(model, sampler):
    graph = model._generate_functions.get(sampler, None).graph.get_concrete_function().graph
    functions = graph.as_graph_def().library.function
    steps = [x for x in functions if any(node.op == "LogSoftmax" for node in x.node_def)]
    assert steps
    return [node for function in steps for node in function.node_def]


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_resizing_by_matrices_gives_the_same_pixels(method, see_a_gpu):
    pixels = tf.random.uniform([2, 37, 9, 3], 0, 255)
    expected = antialiased(pixels, (16, 20), method)
    see_a_gpu()
    np.testing.assert_allclose(antialiased(pixels, (16, 20), method), expected, atol=1e-3)


def test_samples_are_the_same_with_no_hash_in_their_loop(see_a_gpu):
    model, sampler = tiny_model(max_length=6), tsg.samplers.Random(seed=0)
    expected = model.generate(["a", "b"] * 9, sampler=sampler)
    assert "Fingerprint" in {node.op for node in ops_in_loops(model, sampler)}
    see_a_gpu()
    model.forget_graphs()
    assert model.generate(["a", "b"] * 9, sampler=sampler) == expected and len(set(expected)) > 5
    assert "Fingerprint" not in {node.op for node in ops_in_loops(model, sampler)}


def test_mixed_precision_casts_no_weight_inside_the_loop():
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        model = tiny_model()
    finally:
        keras.config.set_dtype_policy("float32")
    nodes = ops_in_loops(model, None)
    casts = [x for x in nodes if x.op == "Cast" and x.attr["DstT"].type == tf.bfloat16]
    products = [x for x in nodes if x.op == "MatMul" and x.attr["T"].type == tf.bfloat16]
    assert 0 < len(casts) <= len(products) + 1  # Of their inputs, and of the embeddings.


def test_batches_follow_the_device_and_can_be_set(see_a_gpu):
    def sizes(**settings):
        extractor = tsg.images.load_extractor(lambda x: x.mean(axis=(1, 2)), **settings)
        return [len(x) for x, _ in extractor.extract_all([tf.ones([10, 2, 2, 3])] * 7)]

    assert sizes() == [20, 20, 20, 10] and max(sizes(batch_size=4)) == 4
    assert checkpoints.shared("t5").default_batch_tokens == 512
    see_a_gpu()
    assert sizes() == [60, 10] and checkpoints.shared("t5").default_batch_tokens == 2048


def test_running_out_of_memory_is_a_message(monkeypatch, capsys):
    def exhaust(*_, **__):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr("tfseqgen.generation.loading.load_generator", exhaust)
    assert main(["generate", "model.keras"]) == 2
    assert "ran out of memory" in capsys.readouterr().err
