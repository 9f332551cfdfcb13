"""One call to `generate`: its inputs go through a graph a few thousand at a time."""

import collections
import itertools
import math
import random
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.data.lines import Lines
from tfseqgen.data.sentences import join_sentences, split_sentences
from tfseqgen.errors import InputError, LostTextWarning, require_count
from tfseqgen.generation.generate_function import (
    GenerateFunction,
    row_keys,
    settings_of,
)
from tfseqgen.generation.samples import Samples, checked_scores
from tfseqgen.ops.keys import mix_keys, text_hashes
from tfseqgen.samplers import BestOf
from tfseqgen.tokenizers.column import warn_of_cuts
from tfseqgen.tokenizers.tokenizer import chunks

_OUTPUTS_PER_CALL = 4096  # Python gets control back between calls, so Ctrl-C works.


class Generation(NamedTuple):
    """An output and the model's log P(output | input), whichever sampler chose it."""

    text: str
    log_prob: float


class Request:
    """One call's state, which must last from one batch of inputs to the next: the seed and counts.

    Args:
        sentences: whether each input is a paragraph, to answer sentence by sentence.
        batch_size: the most texts to work on at once.
        best_of: chooses among several of the function's outputs for each input.
    """

    def __init__(
        self,
        function: GenerateFunction,
        domain: int,
        *,
        sentences: bool = False,
        batch_size: int | None = None,
        best_of: BestOf | None = None,
    ) -> None:
        self._best_of = best_of
        self.function = function
        self.domain = domain
        sampler = function.sampler  # A later request may give the function another.
        self.settings = settings_of(sampler)
        self._size = math.ceil(_OUTPUTS_PER_CALL / (best_of.n if best_of else sampler.n_best))
        if batch_size is not None:
            self._size = min(self._size, require_count("batch_size", batch_size))
        self._by_sentence = sentences
        if sentences and sampler.n_best > 1:
            raise InputError("sentences cannot go with n_best, since each sentence has its own")
        if sentences and not function.model.is_conditional:
            raise InputError(
                "sentences is for a model that answers its input, as a translator does"
            )
        seed = getattr(sampler, "seed", None)
        self._is_seeded = seed is not None
        self._seed = random.getrandbits(62) if seed is None else seed
        self._seen: collections.Counter[np.int64] = collections.Counter()
        self._last_hashes = np.zeros(0, np.int64)
        self._lines_before = 0
        self._has_warned_of_length = False

    def answer(self, texts: Sequence[str]) -> Iterator[list[Generation]]:
        if self._by_sentence:
            return self._sentence_by_sentence(texts)
        usual = self.function.preprocessor.usual_sources
        if usual is not None and not self._has_warned_of_length:
            self._has_warned_of_length = usual.warn_of_longer(texts, self._lines_before)
        return self._call_by_call(texts, "inputs")

    def answer_batches(self, batches: Iterable[Sequence[str]]) -> Iterator[list[Generation]]:
        """Answer each batch as soon as it comes, as `answer` would all of them together."""
        for texts in batches:
            yield from self.answer(texts)
            if self._is_seeded:
                self._seen.update(self._last_hashes)
            else:
                self._seed = random.getrandbits(62)

    def keys(self, texts: Sequence[str]) -> tf.Tensor:
        hashes = tf.concat([tf.zeros([0], tf.int64), *map(text_hashes, chunks(texts))], axis=0)
        self._last_hashes = hashes.numpy()
        if not self._seen:
            return row_keys(hashes, self._seed)
        earlier = np.fromiter(map(self._seen.__getitem__, self._last_hashes), np.int32)
        return row_keys(hashes, self._seed, earlier)

    def _call_by_call(self, texts: Sequence[str], name: str) -> Iterator[list[Generation]]:
        keys, lengths = self.keys(texts), np.zeros(len(texts), np.int32)
        lost: dict[int, str] = {}
        for start in range(0, len(texts), self._size):
            rows = slice(start, start + self._size)
            outputs, log_probs, lengths[rows] = self._call(list(texts[rows]), keys[rows])
            lost |= {start + row: x for row, x in self._lost_spans(texts[rows], outputs).items()}
            for n_best, scores in zip(outputs, log_probs.tolist(), strict=True):
                generations = map(Generation, n_best, scores)
                yield [output for output in generations if output.log_prob != -np.inf]
        warn_of_cuts(name, lengths, self.function.model.max_source_length, self._lines_before)
        if lost:
            row = min(lost)
            warnings.warn(
                f"{len(lost)} of {len(texts)} {name} lost a name, number or placeholder; the first "
                f"is number {self._lines_before + row + 1}, whose output lacks {lost[row]!r:.60}",
                LostTextWarning,
                stacklevel=2,
            )
        self._lines_before += len(texts)

    def _call(self, texts: list[str], keys: tf.Tensor) -> tuple:
        if self._best_of is None:
            return self.function.answer(texts, keys, self.domain, self.settings)
        n = self._best_of.n
        repeated = [text for text in texts for _ in range(n)]
        keys = mix_keys(tf.repeat(keys, n), tf.tile(tf.range(n), [len(texts)]))
        outputs, log_probs, lengths = self.function.answer(
            repeated, keys, self.domain, self.settings
        )
        sources = repeated if self.function.model.is_conditional else None
        samples = Samples(outputs=[text for (text,) in outputs], sources=sources)
        scores = checked_scores(self._best_of.reward, samples).reshape(-1, n)
        best = n * np.arange(len(texts)) + scores.argmax(axis=1)
        return [outputs[row] for row in best], log_probs[best], lengths[best]

    def _lost_spans(self, texts: Sequence[str], outputs: list[list[str]]) -> dict[int, str]:
        if self.function.stop is not None:  # The user has asked for the rest to be dropped.
            return {}
        return self.function.preprocessor.lost_spans(list(texts), [n_best[0] for n_best in outputs])

    def _sentence_by_sentence(self, texts: Sequence[str]) -> Iterator[list[Generation]]:
        sentences = Lines(part for text in texts for part in split_sentences(text).sentences)
        answers = self._call_by_call(sentences, "sentences")
        for paragraph in map(split_sentences, texts):
            generations = [best for [best] in itertools.islice(answers, len(paragraph.sentences))]
            text = join_sentences([one.text for one in generations], paragraph.gaps)
            yield [Generation(text, sum(one.log_prob for one in generations))]
        next(answers, None)  # Its last act is to warn of any cuts.
