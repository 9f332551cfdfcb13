import shutil

import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tfseqgen.scoring.bert_score import BertScorer
from tfseqgen.scoring.bert_score_layers import usual_layer


@pytest.mark.parametrize(
    ("name", "config", "depth", "layer"),
    [
        ("hf://google-bert/bert-base-chinese", {}, 12, 8),
        ("hf://allenai/scibert_scivocab_uncased", {}, 12, 8),
        ("hf://allenai/scibert_scivocab_cased", {}, 12, 9),
        ("models/bert-base-turkish-cased/", {}, 12, 10),
        ("hub/models--dbmdz--bert-base-turkish-cased/snapshots/0a1b", {}, 12, 10),
        ("copy", {"vocab_size": 21128}, 12, 8),
        ("hf://google/bert_uncased_L-8_H-512_A-8", {}, 8, 6),
        ("finbert", {}, 2, None),
    ],
)
def test_the_layer_is_that_of_the_bert_score_package(name, config, depth, layer):
    assert usual_layer(name, {"model_type": "bert", **config}, depth) == layer


def test_an_encoder_keeps_its_name_and_so_its_layer_when_it_is_saved(tmp_path):
    folder = shutil.copytree(FOLDER / "bert", tmp_path / "bert_uncased_L-2_H-128_A-2")
    tsg.models.TextEncoder.from_pretrained(folder).save(tmp_path / "encoder.keras")
    encoder = tsg.models.load(tmp_path / "encoder.keras")
    assert (encoder.origin, BertScorer(encoder, None).layer) == (folder.name, 1)
    assert encoder.backbone.architecture.encoder_depth > 1
