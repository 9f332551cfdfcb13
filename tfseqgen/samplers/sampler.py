"""The contract between a model and a sampler."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.ops.deferred import tf
from tfseqgen.ops.rows import select_rows_if

# (last tokens [rows], position, state) -> (log-probabilities [rows, vocabulary], next state).
# The state is any nest of tensors whose first axis is the rows. A step changes the same parts of it
# at every position.
Step = Callable[["tf.Tensor", "tf.Tensor", Any], tuple["tf.Tensor", Any]]

# Log-probabilities below this mark tokens that must not be written.
IMPOSSIBLE = -1e8


class Hypotheses(NamedTuple):
    """A sampler's result, best first. Ids hold the end token, if one came, and then padding."""

    ids: tf.Tensor  # [inputs, n_best, max_length]
    log_probs: tf.Tensor  # [inputs, n_best]: the sum of what the step function gave


class Sampler(abc.ABC):
    """The base of the samplers, which search for outputs through a step function."""

    n_best = 1
    rows_per_input = 1
    ranks_cut_last = False  # Set under a constraint, where an output that was cut is of no use.
    # Numbers that a graph takes as inputs, so that a sweep of them shares one. Not inherited.
    tensor_settings: tuple[str, ...] = ()

    @abc.abstractmethod
    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        """Write an output of at most `max_length` tokens for each row of `state`.

        `keys` holds an int64 for each row. A random sampler draws a row's noise from its key
        alone, so that what else is in the batch has no effect.
        """

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


class SinglePathSampler(Sampler):
    """Follows one path for each input. A row leaves the batch as soon as it ends."""

    @abc.abstractmethod
    def choose(self, log_probs: tf.Tensor, keys: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
        """Return the next token of each row."""

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        def advance(now: _LoopState) -> tuple[_LoopState]:
            log_probs, state = step(now.tokens, now.position, now.state)
            tokens = self.choose(log_probs, tf.gather(keys, now.rows), now.position)
            cells = tf.stack([now.rows, tf.fill(tf.shape(now.rows), now.position)], axis=1)
            gains = tf.gather(log_probs, tokens, batch_dims=1)
            goes_on = tf.not_equal(tokens, END_ID)
            rows, next_tokens, state = select_rows_if(
                ~tf.reduce_all(goes_on), (now.rows, tokens, state), tf.where(goes_on)[:, 0]
            )
            ids = tf.tensor_scatter_nd_update(now.ids, cells, tokens)
            totals = tf.tensor_scatter_nd_add(now.log_probs, now.rows[:, None], gains)
            return (_LoopState(now.position + 1, rows, next_tokens, state, ids, totals),)

        count = tf.size(keys)
        start = _LoopState(
            position=tf.constant(0),
            rows=tf.range(count),
            tokens=tf.fill([count], START_ID),
            state=state,
            ids=tf.zeros([count, max_length], tf.int32),
            log_probs=tf.zeros([count]),
        )
        end = run_to_end(advance, start, max_length)
        return Hypotheses(end.ids[:, None], end.log_probs[:, None])


class _LoopState(NamedTuple):
    position: tf.Tensor
    rows: tf.Tensor
    tokens: tf.Tensor
    state: Any
    ids: tf.Tensor
    log_probs: tf.Tensor


def run_to_end(advance: Callable, start: Any, max_length: int) -> Any:
    """Loop until no `tokens` are left to feed, or `position` reaches the limit."""
    shapes = tf.nest.map_structure(lambda part: tf.TensorShape([None] * part.shape.rank), start)
    return tf.while_loop(
        lambda now: (now.position < max_length) & (tf.size(now.tokens) > 0),
        advance,
        (start,),
        shape_invariants=(shapes,),
    )[0]
