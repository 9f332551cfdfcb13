"""The model that a recipe trains: a new one that suits the corpora, or one to start from."""

import itertools
from typing import Any

import numpy as np

from tfseqgen.data.lines import Lines
from tfseqgen.errors import InputError, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.loading import load_generator, refuse_pretrained_settings
from tfseqgen.generation.preprocessors.preprocessor import length_limit
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.pretrained.names import is_pretrained
from tfseqgen.storage import is_path
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE
from tfseqgen.tokenizers.subword_tokenizer import SubwordTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.unpaired.corpora import DOMAINS
from tfseqgen.unpaired.word_corpora import WordCorpora

_ALWAYS_KEPT = 2000
_FOR_PRETRAINED = ("lora", "dropout", "max_length")


def new_model(
    words: WordCorpora, coverage: float, *, subwords: int | None = None, **settings: Any
) -> Seq2Seq:
    texts = Lines(itertools.chain(*(column.texts for column in words.columns.values())))
    if subwords is None:
        tokenizer = _common_words(words, coverage)
    else:
        lowercase = words.tokenizer.lowercase
        tokenizer = SubwordTokenizer.from_texts(texts, max_size=subwords, lowercase=lowercase)
    settings = {"max_length": length_limit(tokenizer, texts), **settings}
    return Seq2Seq(tokenizer, domains=DOMAINS, copy=True, **settings)


def starting_model(start_from: Any, settings: dict[str, Any]) -> Generator:
    """Load the model to start from. A pretrained one gains the two domains; any other has them."""
    if refused := sorted(settings.keys() - _FOR_PRETRAINED):
        raise SettingError(f"`{refused[0]}` is for a new model, and cannot go with `start_from`")
    if is_path(start_from) and is_pretrained(start_from):
        # It sees few pairs twice, so dropout would only slow it.
        return load_generator(start_from, domains=DOMAINS, **{"dropout": 0.0, **settings})
    if is_path(start_from):
        start_from = load_generator(start_from, **settings)
    else:
        refuse_pretrained_settings(**settings)
    if getattr(start_from, "domains", None) != DOMAINS:
        raise InputError(
            "start from a pretrained model's name or folder, or from a model with the domains "
            "a and b, such as an earlier run's"
        )
    return start_from


def _common_words(words: WordCorpora, coverage: float) -> Tokenizer:
    """Return a tokenizer of each corpus's commonest words, up to a share `coverage` of it."""
    needed: set[str] = set()
    for counts in words.counts.values():
        ranked = np.argsort(-counts[:-1], kind="stable")
        size = np.sum(np.cumsum(counts[ranked]) < coverage * counts.sum())
        ranked = ranked[: np.clip(size, _ALWAYS_KEPT, DEFAULT_MAX_SIZE)]
        needed.update(words.tokenizer.vocabulary[word] for word in ranked if counts[word])
    needed.update([word for word in words.tokenizer.vocabulary if word.lower() in needed])
    return words.tokenizer.narrowed(needed)
