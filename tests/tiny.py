"""Corpora and models small enough to enumerate."""

import itertools

import numpy as np

import tfseqgen as tsg

SOURCES = ["A dog runs.", "A cat sleeps.", "It's summer!", "Where is the café?", "The dog sleeps."]
TARGETS = [
    "Un chien court.",
    "Un chat dort.",
    "C'est l'été !",
    "Où est le café ?",
    "Le chien dort.",
]


def tiny_model(kind=tsg.models.Seq2Seq, words=("a", "b"), **settings):
    depths = ["encoder_depth", "decoder_depth"] if kind is tsg.models.Seq2Seq else ["depth"]
    settings = {"width": 8, "heads": 2, "max_length": 3, **dict.fromkeys(depths, 1), **settings}
    return kind(tsg.text.WordTokenizer(words, split_punctuation=False), **settings)


def all_texts(words, max_length):
    return [
        " ".join(text)
        for length in range(max_length + 1)
        for text in itertools.product(words, repeat=length)
    ]


def flat_weights(model):
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])
