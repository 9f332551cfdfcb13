"""From the posteriors of two directions to one set of links."""

from collections.abc import Set

import tensorflow as tf

from tfseqgen.alignment.links import Link

_TIE = 1e-3
_NEIGHBOURS = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


def agreement(forward: tf.Tensor, reverse: tf.Tensor) -> tf.Tensor:
    """Return the geometric mean of two posteriors, which is high only where both are."""
    return tf.sqrt(forward * reverse)


def choose_links(forward: tf.Tensor, reverse: tf.Tensor, method: str) -> tf.Tensor:
    """Return a mask of links, from each word's likeliest in posteriors [batch, source, target]."""
    ahead, back = _likeliest(forward, axis=1), _likeliest(reverse, axis=2)
    masks = {"forward": ahead, "reverse": back, "intersection": ahead & back, "union": ahead | back}
    return masks[method]


def grow_diag_final_and(forward: Set[Link], reverse: Set[Link]) -> set[Link]:
    """Combine two directions' (source, target) links, as in Koehn et al. (2003).

    The intersection grows into neighbouring links of the union that have a word still unlinked,
    and then takes any link whose words both are.

    >>> sorted(grow_diag_final_and({(0, 0), (0, 1), (3, 3)}, {(0, 0), (3, 1)}))
    [(0, 0), (0, 1), (3, 3)]
    """
    links, union = set(forward & reverse), forward | reverse
    sources, targets = {i for i, _ in links}, {j for _, j in links}

    def add(i: int, j: int) -> None:
        links.add((i, j))
        sources.add(i)
        targets.add(j)

    size = -1
    while size < len(links):
        size = len(links)
        for i, j in sorted(union - links):
            is_free = i not in sources or j not in targets
            if is_free and any((i + down, j + right) in links for down, right in _NEIGHBOURS):
                add(i, j)
    for i, j in sorted(forward) + sorted(reverse):
        if i not in sources and j not in targets:
            add(i, j)
    return links


def _likeliest(posterior: tf.Tensor, axis: int) -> tf.Tensor:
    """Mask each word's likeliest origin along `axis`, unless NULL, with the rest, is likelier.

    Of equal ones, as a repeated word's are without context, the nearest to the diagonal wins.
    """
    null = 1 - tf.reduce_sum(posterior, axis, keepdims=True)
    posterior *= 1 - _TIE * tf.abs(_places(posterior, 1) - _places(posterior, 2))
    best = tf.argmax(tf.concat([null, posterior], axis), axis, tf.int32) - 1
    return tf.one_hot(best, tf.shape(posterior)[axis], True, False, axis)


def _places(posterior: tf.Tensor, axis: int) -> tf.Tensor:
    """Return how far along its own sentence each word on `axis` stands, from 0 to 1."""
    is_word = tf.cast(tf.reduce_any(posterior > 0, 3 - axis, keepdims=True), tf.float32)
    count = tf.maximum(tf.reduce_sum(is_word, axis, keepdims=True), 1)
    return (tf.cumsum(is_word, axis) - 0.5) / count
