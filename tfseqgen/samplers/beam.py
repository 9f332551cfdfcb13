from __future__ import annotations

from typing import Any, NamedTuple

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.ops.deferred import tf
from tfseqgen.ops.rows import select_rows_if
from tfseqgen.samplers.blocks import top_k
from tfseqgen.samplers.options import LENGTH_PENALTY, N_BEST
from tfseqgen.samplers.sampler import IMPOSSIBLE, Hypotheses, Sampler, Step, run_to_end

MAX_WIDTH = 1024
_NEGATIVE_INFINITY = -float("inf")


class _BeamState(NamedTuple):
    position: tf.Tensor
    # One row for each live hypothesis.
    slots: tf.Tensor  # input * width + rank
    tokens: tf.Tensor
    prefixes: tf.Tensor
    log_probs: tf.Tensor
    state: Any
    # One row for each input.
    ended: tf.Tensor  # How many of its hypotheses have ended.
    ended_ids: tf.Tensor  # [inputs, width, max_length]
    ended_log_probs: tf.Tensor  # [inputs, width]


class Beam(Sampler):
    """Beam search. A hypothesis that ends keeps its place, so the beam narrows as it goes.

    Args:
        width: how many hypotheses an input has. A width of 1 is greedy search.
        length_penalty: ended hypotheses rank by log P / length ** length_penalty, where the length
            counts the end token. With 0, the likeliest wins, which favours short outputs.
        n_best: how many of them `generate_scored` returns.
    """

    tensor_settings = ("length_penalty",)

    def __init__(
        self, width: int = 4, *, length_penalty: float = LENGTH_PENALTY, n_best: int = N_BEST
    ) -> None:
        self.width = require_count("width", width)
        self.length_penalty = require_positive("length_penalty", length_penalty, or_zero=True)
        self.n_best = require_count("n_best", n_best)
        if width > MAX_WIDTH:
            raise InputError(f"a beam's width can be at most {MAX_WIDTH}, not {width}")
        if n_best > width:
            raise InputError(f"n_best ({n_best}) cannot exceed the beam's width ({width})")

    @property
    def rows_per_input(self) -> int:  # type: ignore[override]
        return self.width

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        count = tf.size(keys)
        start = _BeamState(
            position=tf.constant(0),
            slots=tf.range(count) * self.width,
            tokens=tf.fill([count], START_ID),
            prefixes=tf.zeros([count, 0], tf.int32),
            log_probs=tf.zeros([count]),
            state=state,
            ended=tf.zeros([count], tf.int32),
            ended_ids=tf.zeros([count, self.width, max_length], tf.int32),
            ended_log_probs=tf.fill([count, self.width], _NEGATIVE_INFINITY),
        )
        end = run_to_end(lambda now: (self._advance(step, now, max_length),), start, max_length)
        lengths = tf.maximum(tf.math.count_nonzero(end.ended_ids, axis=2, dtype=tf.float32), 1.0)
        scores = end.ended_log_probs / lengths**self.length_penalty
        if self.ranks_cut_last:
            scores += tf.where(tf.reduce_any(end.ended_ids == END_ID, axis=2), 0.0, IMPOSSIBLE)
        _, best = tf.math.top_k(scores, self.n_best)
        return Hypotheses(
            tf.gather(end.ended_ids, best, batch_dims=1),
            tf.gather(end.ended_log_probs, best, batch_dims=1),
        )

    def _advance(self, step: Step, now: _BeamState, max_length: int) -> _BeamState:
        gains, state = step(now.tokens, now.position, now.state)
        log_probs, parents, tokens = self._best_extensions(now, gains)
        chosen = (tf.range(self.width) < self.width - now.ended[:, None]) & (log_probs > IMPOSSIBLE)
        ends = chosen & (tf.equal(tokens, END_ID) | tf.equal(now.position + 1, max_length))

        def extend(cells: tf.Tensor) -> tf.Tensor:
            before = tf.gather(now.prefixes, tf.gather_nd(parents, cells))
            return tf.concat([before, tf.gather_nd(tokens, cells)[:, None]], axis=1)

        ending = tf.cast(tf.where(ends), tf.int32)
        going = tf.cast(tf.where(chosen & ~ends), tf.int32)
        ended = now.ended[:, None] + tf.cumsum(tf.cast(ends, tf.int32), axis=1)
        places = tf.stack([ending[:, 0], tf.gather_nd(ended, ending) - 1], axis=1)
        ending_ids = tf.pad(extend(ending), [[0, 0], [0, max_length - now.position - 1]])
        return _BeamState(
            position=now.position + 1,
            slots=going[:, 0] * self.width + going[:, 1],
            tokens=tf.gather_nd(tokens, going),
            prefixes=extend(going),
            log_probs=tf.gather_nd(log_probs, going),
            state=self._reorder_state(now, state, tf.gather_nd(parents, going)),
            ended=ended[:, -1],
            ended_ids=tf.tensor_scatter_nd_update(now.ended_ids, places, ending_ids),
            ended_log_probs=tf.tensor_scatter_nd_update(
                now.ended_log_probs, places, tf.gather_nd(log_probs, ending)
            ),
        )

    def _reorder_state(self, now: _BeamState, state: Any, parents: tf.Tensor) -> Any:
        """Return each parent's row of `state`.

        A part that the step passed on untouched, such as the source, is the same for all of an
        input's hypotheses. It can stay where it is for as long as every row keeps its input.
        """
        inputs = now.slots // self.width
        before, after = tf.nest.flatten(now.state), tf.nest.flatten(state)
        fixed = {n: part for n, part in enumerate(after) if part is before[n]}
        if fixed:
            fixed = select_rows_if(_differ(inputs, tf.gather(inputs, parents)), fixed, parents)
        parts = [fixed[n] if n in fixed else tf.gather(x, parents) for n, x in enumerate(after)]
        return tf.nest.pack_sequence_as(state, parts)

    def _best_extensions(self, now: _BeamState, gains: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Return each input's best log-probabilities, parent rows and tokens: [inputs, width]."""
        per_row = min(self.width, gains.shape[1])
        gains, tokens = top_k(gains, per_row)
        slot_count, slots = tf.size(now.ended) * self.width, now.slots[:, None]
        table = tf.tensor_scatter_nd_update(
            tf.fill([slot_count, per_row], _NEGATIVE_INFINITY),
            slots,
            now.log_probs[:, None] + gains,
        )
        log_probs, best = tf.math.top_k(tf.reshape(table, [-1, self.width * per_row]), self.width)
        row_of_slot = tf.scatter_nd(slots, tf.range(tf.size(now.slots)), [slot_count])
        parents = tf.gather(
            tf.reshape(row_of_slot, [-1, self.width]), best // per_row, batch_dims=1
        )
        tokens = tf.gather(tf.reshape(tokens, [-1]), parents * per_row + best % per_row)
        return log_probs, parents, tokens


def _differ(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    shared = tf.minimum(tf.size(a), tf.size(b))
    return tf.not_equal(tf.size(a), tf.size(b)) | tf.reduce_any(a[:shared] != b[:shared])
