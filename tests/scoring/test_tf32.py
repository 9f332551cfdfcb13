from pathlib import Path

import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import tiny_model

BERT = Path(__file__).parents[1] / "pretrained" / "files" / "bert"
METRICS = {
    "images": lambda: tsg.images.Extractor(lambda pixels: pixels),
    "encoder": lambda: tsg.metrics.bert_score(["a"], ["b"], encoder=BERT),
    "language model": lambda: tsg.evaluation.compare_texts(
        ["a"], language_model=tiny_model(tsg.models.LanguageModel)
    ),
}


@pytest.mark.filterwarnings("ignore:.*the encoder lacks")
@pytest.mark.parametrize("name", METRICS)
def test_a_metric_turns_tf32_off(name):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    METRICS[name]()
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
