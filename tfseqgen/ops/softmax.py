"""The likelihood of chosen words under a softmax."""

import itertools
from collections.abc import Callable

import tensorflow as tf

from tfseqgen.ops.gradients import custom_gradient
from tfseqgen.ops.rows import take_rows

MASKED = -1e9  # The logit of what must get no probability.

# Slices this wide keep a usual batch's logits in the cache, and run side by side.
_WORDS_A_SLICE = 2048
_MOST_SLICES = 16
_ROWS_A_BLOCK = 256


def softmax_log_likelihood(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    """Return log softmax(hidden table^T + bias)[target], for each row.

    Args:
        hidden: [tokens, width]
        table: [vocabulary, width]
        bias: [vocabulary]
        targets: ids, [tokens]
    """
    tf.debugging.assert_shapes([(hidden, "NW"), (table, "VW"), (bias, "V"), (targets, "N")])
    return _logits_of(hidden, table, bias, targets) - log_normalizer(hidden, table, bias)


def large_softmax_log_likelihood(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor | None, targets: tf.Tensor
) -> tf.Tensor:
    """`softmax_log_likelihood` for a table so large that transposing it would not pay."""
    size = table.shape[0]
    count = min(-(-size // _WORDS_A_SLICE), _MOST_SLICES)
    bounds = [size * index // count for index in range(count + 1)]

    @custom_gradient
    def log_likelihood(hidden: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        slices = [table[start:end] for start, end in itertools.pairwise(bounds)]
        peaks, weights = [], []
        for rows, start in zip(slices, bounds, strict=False):
            logits = tf.matmul(hidden, rows, transpose_b=True)
            if bias is not None:
                logits = tf.nn.bias_add(logits, bias[start : start + rows.shape[0]])
            peaks.append(tf.reduce_max(logits, axis=1, keepdims=True))
            weights.append(tf.exp(logits - peaks[-1]))
        sums = [tf.reduce_sum(slice_weights, axis=1, keepdims=True) for slice_weights in weights]
        logs = tf.concat(peaks, 1) + tf.math.log(tf.concat(sums, 1))
        normalizer = tf.reduce_logsumexp(logs, axis=1, keepdims=True)
        chosen = tf.gather(table, targets)
        right = tf.reduce_sum(hidden * chosen, axis=1)
        if bias is not None:
            right += tf.gather(bias, targets)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = upstream[:, None]
            by_hidden, by_slice = upstream * chosen, []
            for rows, peak, slice_weights in zip(slices, peaks, weights, strict=True):
                scale = -upstream * tf.exp(peak - normalizer)
                by_hidden += (slice_weights @ rows) * scale
                by_slice.append(tf.matmul(slice_weights, hidden * scale, transpose_a=True))
            by_table = tf.concat(by_slice, axis=0)
            return by_hidden, tf.tensor_scatter_nd_add(
                by_table, targets[:, None], upstream * hidden
            )

        return right - normalizer[:, 0], gradient

    return log_likelihood(hidden, table)


def copying_log_likelihood(
    hidden: tf.Tensor,
    table: tf.Tensor,
    bias: tf.Tensor,
    targets: tf.Tensor,
    scores: tf.Tensor,
    matches: tf.Tensor,
) -> tf.Tensor:
    """`softmax_log_likelihood` over the vocabulary and the source's places together.

    A target's probability is that of writing it, plus that of copying any place that holds it.

    Args:
        targets: ids, of which one past the vocabulary can only be copied, [tokens]
        scores: the logit of each place, [tokens, source]
        matches: whether it holds the target, [tokens, source]
    """
    tf.debugging.assert_shapes([(hidden, "NW"), (targets, "N"), (scores, "NS"), (matches, "NS")])
    is_known = targets < tf.shape(table)[0]
    written = _logits_of(hidden, table, bias, tf.where(is_known, targets, 0))
    is_right = tf.concat([is_known[:, None], matches], axis=1)
    right = tf.where(is_right, tf.concat([written[:, None], scores], axis=1), tf.float32.min)
    every = tf.concat([log_normalizer(hidden, table, bias)[:, None], scores], axis=1)
    return tf.reduce_logsumexp(right, axis=1) - tf.reduce_logsumexp(every, axis=1)


def log_normalizer(hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """Return log sum exp(hidden table^T + bias), for each row."""
    return _over_slices(hidden, _kernels(table, bias))


def log_normalizer_in_blocks(hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """`log_normalizer` in bounded memory, for any number of rows."""
    kernels, count = _kernels(table, bias), tf.shape(hidden)[0]
    blocks = tf.maximum(-(-count // _ROWS_A_BLOCK), 1)
    rows = -(-count // blocks)
    hidden = tf.pad(hidden, [[0, blocks * rows - count], [0, 0]])
    hidden = tf.reshape(hidden, [blocks, rows, table.shape[1]])
    sums = tf.map_fn(lambda block: _over_slices(block, kernels), hidden, parallel_iterations=1)
    return tf.reshape(sums, [-1])[:count]


def _logits_of(hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(hidden * take_rows(table, ids), 1) + take_rows(bias, ids)


def _kernels(table: tf.Tensor, bias: tf.Tensor) -> list[tf.Tensor]:
    """Return the transposed table, with the bias as one more row, in slices of the vocabulary."""
    # The bias becomes one more column, which saves two passes over the logits.
    kernel = tf.transpose(tf.concat([table, bias[:, None]], axis=1))  # The quicker way round.
    if (size := table.shape[0]) is None:
        return [kernel]
    count = min(-(-size // _WORDS_A_SLICE), _MOST_SLICES)
    return tf.split(kernel, [(size + index) // count for index in range(count)], axis=1)


def _over_slices(hidden: tf.Tensor, kernels: list[tf.Tensor]) -> tf.Tensor:
    hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
    return tf.reduce_logsumexp(tf.stack([log_sum_exp(hidden, kernel) for kernel in kernels]), 0)


@custom_gradient
def log_sum_exp(hidden: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Return log sum exp of each row of `hidden @ kernel`. The gradient reuses that matrix."""
    logits = hidden @ kernel
    peak = tf.reduce_max(logits, axis=1, keepdims=True)
    weights = tf.exp(logits - peak)
    total = tf.reduce_sum(weights, axis=1, keepdims=True)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scale = upstream[:, None] / total
        by_hidden = tf.matmul(weights, kernel, transpose_b=True) * scale
        return by_hidden, tf.matmul(hidden * scale, weights, transpose_a=True)

    return (peak + tf.math.log(total))[:, 0], gradient
