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
from tfseqgen.data.sentences import Paragraph
from tfseqgen.errors import LostTextWarning, require_count
from tfseqgen.generation.generate_function import (
    Answers,
    GenerateFunction,
    row_keys,
    settings_of,
)
from tfseqgen.generation.outputs import Generation, joined, warn_of_unfinished
from tfseqgen.generation.samples import Samples, masked_scores
from tfseqgen.ops.keys import mix_keys, text_hashes
from tfseqgen.samplers import Beam, BestOf
from tfseqgen.tokenizers.column import warn_of_cuts
from tfseqgen.tokenizers.tokenizer import chunks

_OUTPUTS_PER_CALL = 4096  # Python gets control back between calls, so Ctrl-C works.


class _Answer(NamedTuple):
    """The outputs for a sentence or a whole input, best first."""

    outputs: list[Generation]
    met_stop: list[bool]  # Whether each came to a stop string.
    input_length: int
    lost_span: str | None


class Request:
    """One call's state, which must last from one batch of inputs to the next: the seed and counts.

    Args:
        sentences: as for `generate`.
        batch_size: the most texts to work on at once.
        best_of: chooses among several of the function's outputs for each input.
    """

    def __init__(
        self,
        function: GenerateFunction,
        domain: int,
        *,
        sentences: bool | None = None,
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
        self.splitting = function.splitting(sentences)
        seed = getattr(sampler, "seed", None)
        self._is_seeded = seed is not None
        self._seed = random.getrandbits(62) if seed is None else seed
        self._seen: collections.Counter[np.int64] = collections.Counter()
        self._last_hashes = np.zeros(0, np.int64)
        self._lines_before = 0
        self._unfinished_count = 0
        self._first_unfinished_line = 0
        self._checks_lengths = sentences is None

    def answer(self, texts: Sequence[str]) -> Iterator[list[Generation]]:
        usual = self.function.preprocessor.usual_sources
        if usual is not None and self._checks_lengths:
            self._checks_lengths = not usual.warn_of_longer(texts, self._lines_before)
        if self.splitting.changes(texts):
            return self._reported(self._sentence_by_sentence(texts), len(texts))
        return self._reported(self._call_by_call(texts, np.ones(len(texts), bool)), len(texts))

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

    def _reported(self, answers: Iterator[_Answer], count: int) -> Iterator[list[Generation]]:
        """Yield each input's outputs, and then warn of whatever was cut or lost."""
        lengths, lost = np.zeros(count, np.int32), dict[int, str]()
        unfinished_before = self._unfinished_count
        for row, answer in enumerate(answers):
            line = self._lines_before + row + 1
            lengths[row] = answer.input_length
            if answer.lost_span is not None:
                lost[line] = answer.lost_span
            if answer.outputs[0].finish_reason == "length":
                self._unfinished_count += 1
                self._first_unfinished_line = self._first_unfinished_line or line
            yield answer.outputs
        warn_of_cuts("inputs", lengths, self.function.model.max_source_length, self._lines_before)
        self._lines_before += count
        if self._unfinished_count > unfinished_before:
            counts = self._unfinished_count, self._lines_before
            warn_of_unfinished(
                *counts,
                self._first_unfinished_line,
                self.function.max_length,
                is_constrained=self.function.guide is not None,
            )
        if lost:
            warnings.warn(
                f"{len(lost)} of {count} inputs lost a name, number or placeholder; the first "
                f"is number {min(lost)}, whose output lacks {lost[min(lost)]!r:.60}",
                LostTextWarning,
                stacklevel=2,
            )

    def _call_by_call(self, texts: Sequence[str], has_prefix: np.ndarray) -> Iterator[_Answer]:
        keys, limit = self.keys(texts), self.function.model.max_source_length
        for start in range(0, len(texts), self._size):
            rows = slice(start, start + self._size)
            inputs = list(texts[rows])
            answers = self._call(inputs, has_prefix[rows], keys[rows])
            lost = self._lost_spans(inputs, answers)
            by_row = zip(*(part.tolist() for part in answers), strict=True)
            for row, (n_best, log_probs, is_cut, met_stop, length) in enumerate(by_row):
                outputs = [
                    Generation(text.decode(), log_prob, "length" if cut else "stop", length > limit)
                    for text, log_prob, cut in zip(n_best, log_probs, is_cut, strict=True)
                    if log_prob != -np.inf
                ]
                yield _Answer(outputs, met_stop, length, lost.get(row))

    def _call(self, texts: list[str], has_prefix: np.ndarray, keys: tf.Tensor) -> Answers:
        if self._best_of is None or isinstance(self._best_of.sampler, Beam):
            answers = self.function.answer(texts, has_prefix, keys, self.domain, self.settings)
        else:
            answers = self._draw_several(texts, has_prefix, keys, self._best_of.n)
        return answers if self._best_of is None else self._ranked(texts, answers, self._best_of)

    def _draw_several(
        self, texts: list[str], has_prefix: np.ndarray, keys: tf.Tensor, n: int
    ) -> Answers:
        """Return `n` samples for each text, in the form of a beam's list."""
        repeated = [text for text in texts for _ in range(n)]
        keys = mix_keys(tf.repeat(keys, n), tf.tile(tf.range(n), [len(texts)]))
        *lists, lengths = self.function.answer(
            repeated, has_prefix.repeat(n), keys, self.domain, self.settings
        )
        return Answers._make([*(part.reshape(-1, n) for part in lists), lengths[::n]])

    def _ranked(self, texts: list[str], answers: Answers, best_of: BestOf) -> Answers:
        """Return the best of each text's outputs by the reward, the very best first."""
        is_filled = answers.log_probs > -np.inf  # A beam may find fewer outputs than its width.
        sources = [texts[row] for row in is_filled.nonzero()[0]]
        samples = Samples(
            outputs=[text.decode() for text in answers.outputs[is_filled]],
            sources=sources if self.function.model.is_conditional else None,
        )
        scores = np.full(is_filled.shape, -np.inf)
        scores[is_filled] = masked_scores(best_of.reward, samples).filled(-np.inf)
        if weight := best_of.log_prob_weight:  # Per token, or it would favour leaving things out.
            tokens = self.function.model.target_tokenizer.lengths(samples.outputs) + 1
            scores[is_filled] += weight * answers.log_probs[is_filled] / tokens
        order = np.argsort(-scores, axis=1, kind="stable")[:, : best_of.n_best]
        *lists, lengths = answers
        return Answers._make([*(np.take_along_axis(x, order, axis=1) for x in lists), lengths])

    def _lost_spans(self, texts: list[str], answers: Answers) -> dict[int, str]:
        if self.function.stop or self.function.guide:  # The user may have asked for the loss.
            return {}
        best = [text.decode() for text in answers.outputs[:, 0]]
        return self.function.preprocessor.lost_spans(texts, best)

    def _sentence_by_sentence(self, texts: Sequence[str]) -> Iterator[_Answer]:
        has_prefix = bytearray()

        def sentences() -> Iterator[str]:
            for paragraph in map(self.splitting.split, texts):
                for index, sentence in enumerate(paragraph.sentences):
                    has_prefix.append(index == 0 or self.splitting.controls_each)
                    yield sentence

        answers = self._call_by_call(Lines(sentences()), np.frombuffer(has_prefix, bool))
        for paragraph in map(self.splitting.split, texts):
            yield self._joined(paragraph, [*itertools.islice(answers, len(paragraph.sentences))])

    def _joined(self, paragraph: Paragraph, answers: list[_Answer]) -> _Answer:
        """The paragraph's nth output has each sentence's nth, or its best if it has fewer."""
        outputs = []
        for rank in range(max(len(answer.outputs) for answer in answers)):
            chosen, last_gap = [], paragraph.gaps[-1]
            for answer in answers:
                place = rank if rank < len(answer.outputs) else 0
                chosen.append(answer.outputs[place])
                if answer.met_stop[place] and not self.splitting.controls_each:
                    last_gap = ""
                    break
            outputs.append(joined(chosen, [*paragraph.gaps[: len(chosen)], last_gap]))
        lost = next((answer.lost_span for answer in answers if answer.lost_span), None)
        return _Answer(outputs, [], max(answer.input_length for answer in answers), lost)
