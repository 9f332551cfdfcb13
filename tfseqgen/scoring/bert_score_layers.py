"""The layer of each encoder that BERTScore's authors found to agree best with people."""

from collections.abc import Mapping
from typing import Any

from tfseqgen.pretrained.text_encoder import checkpoint_name

# For the original model of each type and depth, and so the best guess for its relatives.
_BY_SHAPE = {
    ("bert", 12): 9,
    ("bert", 24): 18,
    ("distilbert", 6): 5,
    ("roberta", 6): 5,
    ("roberta", 12): 10,
    ("roberta", 24): 17,
    ("xlm-roberta", 12): 9,
    ("xlm-roberta", 24): 17,
}
# The encoders for which they chose another, by their names without the owner.
_BY_NAME = {
    "bert-base-chinese": 8,
    "bert-base-turkish-cased": 10,
    "distilbert-base-turkish-cased": 4,
    "distilbert-base-uncased-distilled-squad": 4,
    "scibert_scivocab_uncased": 8,
    "finbert": 10,
    "spanbert-base-cased": 8,
    "spanbert-large-cased": 17,
    "bertweet-base": 9,
    "roberta-large-mnli": 19,
    "roberta-base-openai-detector": 7,
    "roberta-large-openai-detector": 15,
    "sup-simcse-bert-base-uncased": 10,
    "sup-simcse-roberta-large": 16,
    "unsup-simcse-bert-base-uncased": 10,
    "unsup-simcse-roberta-base": 8,
    "unsup-simcse-roberta-large": 13,
}
# Google's small BERTs: by their depth, the layer for each of the widths.
_SMALL_WIDTHS = (128, 256, 512, 768)
_SMALL = {
    2: (1, 1, 1, 2),
    4: (3, 3, 3, 3),
    6: (5, 5, 5, 5),
    8: (7, 7, 6, 7),
    10: (8, 8, 9, 8),
    12: (10, 11, 10, 9),
}
_BY_NAME |= {
    f"bert_uncased_l-{depth}_h-{width}_a-{width // 64}": layer
    for depth, layers in _SMALL.items()
    for width, layer in zip(_SMALL_WIDTHS, layers, strict=True)
}
# The size of its vocabulary gives a BERT away under any name.
_BY_VOCABULARY = {21128: "bert-base-chinese", 31090: "scibert_scivocab_uncased"}


def usual_layer(name: str, config: Mapping[str, Any], depth: int) -> int | None:
    """Return the layer for an encoder, from its name or folder and its `config.json`.

    >>> usual_layer("hf://dbmdz/bert-base-turkish-cased@main", {"model_type": "bert"}, 12)
    10
    """
    shape = config["model_type"], depth
    names = [checkpoint_name(name).lower()]
    if shape == ("bert", 12):
        names.append(_BY_VOCABULARY.get(config.get("vocab_size", 0), ""))
    layers = [_BY_NAME[known] for known in names if known in _BY_NAME]
    return layers[0] if layers and layers[0] <= depth else _BY_SHAPE.get(shape)
